//! Long operations: how they start, end and are polled.

use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};

use super::Azure;
use super::cluster::{Cluster, Running};
use super::state::Operation;
use super::wire::{self, API_VERSION, Refusal};
use crate::{Request, Response};

const RETRY_AFTER_SECONDS: i64 = 30;

/// What an operation does, and for how long in the real service.
pub struct Work<'a> {
    /// The pool that it works on, if not the cluster.
    pub pool: Option<&'a str>,
    /// The `provisioningState` meanwhile.
    pub state: &'static str,
    pub real_seconds: i64,
}

impl Azure {
    /// Stores a changed cluster and starts the work on it. Gives the reply that accepts the request.
    pub(super) fn begin(
        &mut self,
        mut cluster: Cluster,
        work: &Work,
        status: StatusCode,
        request: &Request,
    ) -> Response {
        let key = cluster.id().to_lowercase();
        self.preempt(&mut cluster);
        let id = self.new_guid();
        self.operations.insert(id.clone(), Operation { status: "InProgress", error: None });
        cluster.running = Some(Running {
            id: id.clone(),
            pool: work.pool.map(str::to_owned),
            due: self.now + self.conditions.pace.of(work.real_seconds),
            failure: self.next_failures.remove(&key),
        });
        self.set_state(&mut cluster, work.pool, work.state, None);

        let body = match work.pool {
            _ if status == StatusCode::ACCEPTED => Value::Null,
            Some(name) => cluster.render_pool(name).unwrap_or_default(),
            None => cluster.render(),
        };
        let mut response = self.with_retry_after(wire::reply(status, &body));
        let place = format!(
            "{}/subscriptions/{}/providers/Microsoft.ContainerService/locations/{}",
            wire::origin(request),
            key.split('/').nth(2).unwrap_or_default(),
            cluster.document["location"].as_str().unwrap_or_default(),
        );
        let result = (status == StatusCode::ACCEPTED).then_some(("location", "operationresults"));
        for (header, collection) in result.into_iter().chain([("azure-asyncoperation", "operations")]) {
            if let Ok(url) =
                HeaderValue::try_from(format!("{place}/{collection}/{id}?api-version={API_VERSION}"))
            {
                response.headers_mut().insert(header, url);
            }
        }
        self.store(&key, cluster);
        response
    }

    /// Only a deletion overtakes another operation.
    pub(super) fn preempt(&mut self, cluster: &mut Cluster) {
        if let Some(overtaken) = cluster.running.take() {
            let error = json!({"code": "AKSOperationPreemptedByDelete", "message": "Another operation has overtaken it."});
            self.operations.insert(overtaken.id, Operation { status: "Canceled", error: Some(error) });
        }
    }

    pub(super) fn finish_operations(&mut self) {
        let now = self.now;
        let is_due = |running: &mut Running| running.due <= now;
        let due: Vec<_> = self
            .clusters
            .iter_mut()
            .filter_map(|(key, cluster)| {
                cluster.running.take_if(is_due).map(|running| (key.clone(), running))
            })
            .collect();
        for (key, Running { id, pool, failure, .. }) in due {
            let Some(mut cluster) = self.clusters.remove(&key) else { continue };
            let status = if failure.is_some() { "Failed" } else { "Succeeded" };
            if failure.is_none() {
                cluster.pools.retain(|_, pool| pool["provisioningState"] != "Deleting");
            }
            if failure.is_some() || cluster.state() != "Deleting" {
                self.set_state(&mut cluster, pool.as_deref(), status, failure.as_ref());
                self.clusters.insert(key, cluster);
            }
            self.operations.insert(id, Operation { status, error: failure });
        }
    }

    /// Pools that are created with their cluster, or whose operation it overtakes, share its state until that ends.
    pub(super) fn set_state(
        &mut self,
        cluster: &mut Cluster,
        pool: Option<&str>,
        state: &str,
        error: Option<&Value>,
    ) {
        let etag = self.new_guid();
        cluster.document["eTag"] = json!(etag);
        let mark = |properties: &mut Value| {
            properties["provisioningState"] = json!(state);
            properties["status"] = error.map_or(json!({}), |error| json!({"provisioningError": error}));
        };
        for (name, properties) in &mut cluster.pools {
            let is_final =
                matches!(properties["provisioningState"].as_str(), Some("Succeeded" | "Failed" | "Canceled"));
            if pool.map_or(!is_final, |pool| pool == name) {
                mark(properties);
                properties["eTag"] = json!(format!("{etag}-{name}"));
            }
        }
        if pool.is_none() {
            mark(&mut cluster.document["properties"]);
        }
    }

    /// What the `Azure-AsyncOperation` URL serves.
    pub(super) fn operation_status(&self, id: &str) -> Result<Response, Refusal> {
        let operation = self.operations.get(id).ok_or_else(|| Refusal::not_found(id))?;
        let response = wire::ok(&json!({"name": id, "status": operation.status, "error": operation.error}));
        Ok(if operation.status == "InProgress" { self.with_retry_after(response) } else { response })
    }

    /// What the `Location` URL serves.
    pub(super) fn operation_result(&self, id: &str) -> Result<Response, Refusal> {
        let operation = self.operations.get(id).ok_or_else(|| Refusal::not_found(id))?;
        Ok(match (operation.status, &operation.error) {
            (_, Some(error)) => wire::reply(StatusCode::BAD_REQUEST, &json!({"error": error})),
            ("InProgress", _) => self.with_retry_after(wire::reply(StatusCode::ACCEPTED, &Value::Null)),
            _ => wire::reply(StatusCode::NO_CONTENT, &Value::Null),
        })
    }

    fn with_retry_after(&self, mut response: Response) -> Response {
        let seconds = self.conditions.pace.of(RETRY_AFTER_SECONDS).as_secs();
        response.headers_mut().insert("retry-after", seconds.into());
        response
    }
}
