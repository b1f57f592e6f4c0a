//! Resource Manager's calls on clusters and pools. A write works on a copy, so a refusal changes nothing.

use http::StatusCode;
use serde_json::{Value, json};

use super::Azure;
use super::cluster::{Cluster, accept_tags};
use super::operation::Work;
use super::wire::{self, API_VERSION, Refusal};
use crate::{Request, Response};

type Reply = Result<Response, Refusal>;

const PAGE_SIZE: usize = 100;

impl Azure {
    pub(super) fn read(&self, id: &str) -> Result<&Cluster, Refusal> {
        self.visible(&id.to_lowercase()).ok_or_else(|| Refusal::not_found(id))
    }

    pub(super) fn list_clusters(&self, scope: &str, request: &Request) -> Response {
        let scope = format!("{}/", scope.to_lowercase());
        let clusters = self.clusters.keys().filter(|key| key.starts_with(&scope));
        self.page(clusters.filter_map(|key| self.visible(key)).map(Cluster::render).collect(), request)
    }

    pub(super) fn list_pools(&self, id: &str, request: &Request) -> Reply {
        let cluster = self.read(id)?;
        Ok(self.page(cluster.pools.keys().filter_map(|name| cluster.render_pool(name)).collect(), request))
    }

    pub(super) fn get_pool(&self, id: &str, name: &str) -> Reply {
        Ok(wire::ok(&self.read(id)?.render_pool(name).ok_or_else(|| Refusal::not_found(name))?))
    }

    pub(super) fn put_cluster(&mut self, id: &str, request: &Request) -> Reply {
        let given = wire::body(request)?;
        let Some(existing) = self.clusters.get(&id.to_lowercase()) else {
            wire::check_preconditions(request, &Value::Null)?;
            let cluster = Cluster::create(id, &given, &self.new_guid())?;
            let work = Work { pool: None, state: "Creating", real_seconds: 300 };
            return Ok(self.begin(cluster, &work, StatusCode::CREATED, request));
        };
        wire::check_preconditions(request, &existing.document["eTag"])?;
        let mut cluster = self.idle(id)?;
        cluster.update(&given)?;
        let (state, real_seconds) =
            if cluster.version() == existing.version() { ("Updating", 120) } else { ("Upgrading", 360) };
        Ok(self.begin(cluster, &Work { pool: None, state, real_seconds }, StatusCode::OK, request))
    }

    /// The request's tags replace all others.
    pub(super) fn tag_cluster(&mut self, id: &str, request: &Request) -> Reply {
        let mut cluster = self.idle(id)?;
        wire::check_preconditions(request, &cluster.document["eTag"])?;
        cluster.document["tags"] = accept_tags(&wire::body(request)?["tags"])?;
        let work = Work { pool: None, state: "Updating", real_seconds: 45 };
        Ok(self.begin(cluster, &work, StatusCode::OK, request))
    }

    /// A deletion overtakes whatever is running.
    pub(super) fn delete_cluster(&mut self, id: &str, request: &Request) -> Reply {
        let Some(cluster) = self.clusters.get(&id.to_lowercase()).cloned() else { return Ok(no_content()) };
        wire::check_preconditions(request, &cluster.document["eTag"])?;
        let work = Work { pool: None, state: "Deleting", real_seconds: 240 };
        Ok(self.begin(cluster, &work, StatusCode::ACCEPTED, request))
    }

    pub(super) fn put_pool(&mut self, id: &str, name: &str, request: &Request) -> Reply {
        let mut cluster = self.idle(id)?;
        let earlier = cluster.pools.get(name).cloned().unwrap_or_default();
        wire::check_preconditions(request, &earlier["eTag"])?;
        cluster.put_pool(name, &wire::body(request)?["properties"])?;
        cluster.require_system_pool()?;
        let version = "currentOrchestratorVersion";
        let (status, state, real_seconds) = match cluster.pools.get(name) {
            _ if earlier.is_null() => (StatusCode::CREATED, "Creating", 150),
            Some(pool) if pool[version] != earlier[version] => (StatusCode::OK, "Upgrading", 360),
            _ => (StatusCode::OK, "Updating", 60),
        };
        Ok(self.begin(cluster, &Work { pool: Some(name), state, real_seconds }, status, request))
    }

    pub(super) fn delete_pool(&mut self, id: &str, name: &str, request: &Request) -> Reply {
        let mut cluster = self.idle(id)?;
        let Some(pool) = cluster.pools.get_mut(name) else { return Ok(no_content()) };
        wire::check_preconditions(request, &pool["eTag"])?;
        pool["provisioningState"] = json!("Deleting");
        cluster.require_system_pool()?;
        let work = Work { pool: Some(name), state: "Deleting", real_seconds: 90 };
        Ok(self.begin(cluster, &work, StatusCode::ACCEPTED, request))
    }

    /// A copy of a cluster that can take an operation.
    fn idle(&self, id: &str) -> Result<Cluster, Refusal> {
        let cluster = self.clusters.get(&id.to_lowercase()).ok_or_else(|| Refusal::not_found(id))?;
        if cluster.running.is_some() {
            let message = "Operation is not allowed because there's an in progress operation on the cluster.";
            return Err(Refusal::new(StatusCode::CONFLICT, "OperationNotAllowed", message));
        }
        if cluster.document["properties"]["powerState"]["code"] == "Stopped" {
            return Err(Refusal::invalid("OperationNotAllowed", "The cluster is stopped. Start it first."));
        }
        Ok(cluster.clone())
    }

    /// The token is the last id served, so that a change between pages skips nothing.
    fn page(&self, mut items: Vec<Value>, request: &Request) -> Response {
        let key = |item: &Value| item["id"].as_str().unwrap_or_default().to_lowercase();
        let after = wire::query(request, "skipToken").unwrap_or_default();
        items.retain(|item| key(item) > after);
        let size = self.conditions.page_size.unwrap_or(PAGE_SIZE).max(1);
        let has_more = items.len() > size;
        items.truncate(size);
        let next = items.last().filter(|_| has_more).map(|last| {
            let token: String = form_urlencoded::byte_serialize(key(last).as_bytes()).collect();
            format!(
                "{}{}?api-version={API_VERSION}&skipToken={token}",
                wire::origin(request),
                request.uri().path()
            )
        });
        wire::ok(&json!({"value": items, "nextLink": next}))
    }
}

fn no_content() -> Response {
    wire::reply(StatusCode::NO_CONTENT, &Value::Null)
}
