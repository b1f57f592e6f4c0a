//! A write to Resource Manager.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub cluster_id: String,
    /// The pool that it is for, if not the cluster.
    pub pool: Option<String>,
    pub verb: Verb,
    /// Of the document that the body was merged into, so that no change made since is undone.
    pub etag: Option<String>,
    /// Names the declaration, or the removal, that it serves. A failure that comes to light after
    /// the stack has moved on, as in a rollback, is not held against the new goal.
    pub goal: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verb {
    /// A PUT that must not overwrite anything.
    Create(Value),
    Update(Value),
    /// A PATCH, which replaces all tags.
    Tag(Value),
    Delete,
}

impl Request {
    pub fn path(&self) -> String {
        match &self.pool {
            Some(pool) => format!("{}/agentPools/{pool}", self.cluster_id),
            None => self.cluster_id.clone(),
        }
    }

    pub fn creates_cluster(&self) -> bool {
        self.pool.is_none() && matches!(self.verb, Verb::Create(_))
    }

    /// Such as `creating node pool spot`.
    pub fn what(&self) -> String {
        let doing = match self.verb {
            Verb::Create(_) => "creating",
            Verb::Update(_) => "updating",
            Verb::Tag(_) => "tagging",
            Verb::Delete => "deleting",
        };
        match &self.pool {
            Some(pool) => format!("{doing} node pool {pool}"),
            None => format!("{doing} cluster {}", self.cluster_id.rsplit('/').next().unwrap_or_default()),
        }
    }
}
