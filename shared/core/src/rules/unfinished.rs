//! A deploy or a rollback that trouble has stopped, after its stack had been answered or could not be refused.
//!
//! What is left of it would otherwise count as drift, and its last steps are often ones that no repair may take.

use trueup_contract::Condition;

use super::context::Context;
use crate::model::{IncarnationId, Record, Task};

/// Ends the work under way. If it was a deploy's, and the kind allows, it is still owed.
pub fn set_aside(record: &mut Record, id: IncarnationId, cx: &Context<'_>) {
    let is_owed = record.is_deploying(id) || record[id].edits.is_unfinished;
    if !is_owed || !cx.kind.profile().resumes_edits {
        return record[id].finish_work();
    }
    if record.deploy_of(id).is_some() {
        let left = record[id].declaration.clone();
        record[id].supersede(left);
    }
    record[id].put_work_aside();
    record[id].edits.is_unfinished = true;
}

/// Takes it up again if the trouble has passed, and says so.
pub fn resume(record: &mut Record, id: IncarnationId, condition: &Condition, cx: &Context<'_>) -> bool {
    let is_waiting = record[id].edits.is_unfinished && !record.is_deploying(id);
    let resumes = is_waiting && *condition == Condition::Ready && !cx.is_paused(record);
    if resumes {
        record[id].set_task(Some(Task::FinishDeploy));
    }
    resumes
}
