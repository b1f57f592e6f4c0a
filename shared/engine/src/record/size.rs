//! Keeps a resource's item within DynamoDB's 400 KB.
//!
//! A full inbox of signals takes at most 120 KB, and the record gets the rest. Requests need no
//! share: the step that takes one removes it, and the table turns away a post that does not fit.

use super::Record;
use crate::cloudformation::{Ask, Request, StackPhase};
use crate::ports::PortResult;
use crate::store::encode;

const MAX_RECORD_BYTES: usize = 272 * 1024;
/// The part of that for incarnations and the pending request. The rest is for what grows between
/// deploys: seen events, status, links and entries on their way out.
const MAX_DEPLOYED_BYTES: usize = 208 * 1024;

impl Record {
    /// Why a deploy cannot be taken, if its declaration would not fit twice: as the pending one,
    /// and as a successor's. A rollback returns to what has fitted before.
    pub(crate) fn lack_of_room_for(&self, request: &Request) -> PortResult<Option<String>> {
        let (Ask::Create(declaration) | Ask::Update(declaration)) = &request.ask else { return Ok(None) };
        let bytes = encode(&self.incarnations)?.len() + 2 * encode(declaration)?.len();
        Ok((bytes > MAX_DEPLOYED_BYTES && request.phase != StackPhase::RollingBack).then(|| {
            format!(
                "this declaration, with those of the resources that it follows, needs {bytes} bytes in \
                 trueup's table, where {MAX_DEPLOYED_BYTES} are allowed; shorten it, or deploy again \
                 once earlier replacements have been cleaned up"
            )
        }))
    }

    /// Gives up detail until the record fits: first drift, which the next check finds again, and
    /// then the oldest entries that have not been written out.
    pub(crate) fn encode_to_fit(&mut self) -> PortResult<String> {
        loop {
            let text = encode(self)?;
            if text.len() <= MAX_RECORD_BYTES {
                return Ok(text);
            }
            let status = &mut self.status;
            if status.drift.len() > 1 || status.repairing.len() > 1 {
                status.drift.truncate(status.drift.len().div_ceil(2));
                status.repairing.truncate(status.repairing.len().div_ceil(2));
            } else if self.outbox.is_empty() {
                return Ok(text);
            } else {
                let dropped = self.outbox.len().div_ceil(2);
                tracing::error!(dropped, "dropping history entries for which the record has no room");
                self.outbox.drain(..dropped);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;
    use trueup_contract::Difference;

    use super::*;
    use crate::journal::{Entry, Happening};

    fn update(spec_kilobytes: usize, phase: &str) -> Request {
        let at = Timestamp::UNIX_EPOCH;
        let key = json!({"stack_id": "stack", "logical_id": "Main"});
        let ticket = json!({"key": key, "request_id": "1", "url": "", "received_at": at, "timeout": "1h"});
        let policies = json!({
            "DriftPolicy": "Correct", "DriftInterval": 300, "OnMissing": "Report", "Replacement": "Allow", "WaitFor": "Ready",
        });
        let spec = "x".repeat(spec_kilobytes * 1024);
        let declaration =
            json!({"type_name": "", "fingerprint": "", "policies": policies, "tags": {}, "spec": spec});
        serde_json::from_value(json!({"ticket": ticket, "phase": phase, "ask": {"Update": declaration}}))
            .unwrap()
    }

    #[test]
    fn a_deploy_that_would_not_fit_is_refused_unless_it_is_a_rollback() {
        let objection = |request| Record::default().lack_of_room_for(&request).unwrap();
        assert_eq!(objection(update(100, "Forward")), None);
        assert!(objection(update(105, "Forward")).unwrap().contains("shorten it"));
        assert_eq!(objection(update(105, "RollingBack")), None);
    }

    #[test]
    fn an_overfull_record_sheds_drift_and_then_its_oldest_entries() {
        let mut record = Record::default();
        record.status.repairing = vec![Difference::new("Tags", "live", "declared"); 40];
        for _ in 0..400 {
            record.log(Entry::new(Happening::Changed, "x".repeat(1000)), Timestamp::UNIX_EPOCH);
        }
        assert!(record.encode_to_fit().unwrap().len() <= MAX_RECORD_BYTES);
        assert_eq!(record.status.repairing.len(), 1);
        assert_eq!((record.outbox[0].number, record.outbox.len()), (201, 200));
    }
}
