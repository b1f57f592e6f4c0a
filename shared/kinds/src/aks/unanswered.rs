//! Keeps a request that went unanswered from landing after its deploy has been rolled back.
//!
//! Each request names the entity tag that it was made for, so any write to the same document voids it.

use serde::{Deserialize, Serialize};
use trueup_contract::{Cause, Change, Difference};

use super::amendment::Target;
use super::needs::Need;
use super::{Action, Live, pools};

/// A change that a deploy has planned, and that Azure has not been seen to accept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unanswered {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pool: Option<String>,
    etag: String,
    /// See [`super::Request::goal`].
    goal: String,
}

impl Unanswered {
    pub fn among(changes: &[Change<Action>]) -> Option<Self> {
        let amendment = changes.iter().find_map(|change| match change.action()? {
            Action::Amend(amendment) => Some(amendment),
            _ => None,
        })?;
        let pool = amendment.target.pool().map(str::to_owned);
        Some(Self { pool, etag: amendment.etag()?.to_owned(), goal: amendment.goal.clone() })
    }

    pub fn can_land(&self, live: &Live) -> bool {
        let etag = match &self.pool {
            Some(name) => live.pool(name).and_then(|pool| pool.text("eTag")),
            None => live.text("/eTag"),
        };
        etag == Some(&self.etag)
    }

    /// A write that changes nothing, unless the request is still wanted.
    pub fn void(&self, goal: &str) -> Option<Need> {
        let (field, target) = match &self.pool {
            Some(name) => (format!("{}.Request", pools::path(name)), Target::Pool(name.clone())),
            None => ("Request".to_owned(), Target::Tags),
        };
        let need = Need::harmless(Difference::new(field, "unanswered", "void"), target, []);
        (self.goal != goal).then(|| need.because(Cause::Housekeeping))
    }
}
