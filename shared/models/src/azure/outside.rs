//! What people, the autoscaler and bad luck do behind trueup's back. Each change takes effect at
//! once, and gives false if it could not be made.

use serde_json::{Value, json};

use super::Azure;
use super::cluster::Cluster;

impl Azure {
    /// The cluster as a GET without lag would show it.
    pub fn cluster(&self, id: &str) -> Option<Value> {
        self.clusters.get(&id.to_lowercase()).map(Cluster::render)
    }

    /// A pool's properties.
    pub fn pool(&self, id: &str, name: &str) -> Option<Value> {
        self.clusters.get(&id.to_lowercase())?.pools.get(name).cloned()
    }

    pub fn kubeconfig(&self, id: &str) -> Option<String> {
        self.clusters.get(&id.to_lowercase()).map(Cluster::kubeconfig)
    }

    /// Makes a finished cluster from the body of a PUT.
    pub fn add_cluster(&mut self, id: &str, body: &Value) -> bool {
        let Ok(mut cluster) = Cluster::create(id, body, &self.new_guid()) else { return false };
        self.set_state(&mut cluster, None, "Succeeded", None);
        let is_free = !self.clusters.contains_key(&id.to_lowercase());
        self.clusters.entry(id.to_lowercase()).or_insert(cluster);
        is_free
    }

    pub fn remove_cluster(&mut self, id: &str) -> bool {
        let Some(mut cluster) = self.clusters.remove(&id.to_lowercase()) else { return false };
        self.preempt(&mut cluster);
        true
    }

    /// Edits the cluster's document, which here has no `agentPoolProfiles`.
    pub fn edit_cluster(&mut self, id: &str, edit: impl FnOnce(&mut Value)) -> bool {
        self.change(id, |cluster, _| {
            edit(&mut cluster.document);
            true
        })
    }

    pub fn edit_pool(&mut self, id: &str, name: &str, edit: impl FnOnce(&mut Value)) -> bool {
        self.change(id, |cluster, etag| {
            let Some(pool) = cluster.pools.get_mut(name) else { return false };
            edit(pool);
            pool["eTag"] = json!(etag);
            true
        })
    }

    pub fn add_pool(&mut self, id: &str, name: &str, properties: &Value) -> bool {
        self.change(id, |cluster, _| {
            !cluster.pools.contains_key(name) && cluster.put_pool(name, properties).is_ok()
        }) && self.edit_pool(id, name, |pool| pool["provisioningState"] = json!("Succeeded"))
    }

    pub fn remove_pool(&mut self, id: &str, name: &str) -> bool {
        self.change(id, |cluster, _| cluster.pools.remove(name).is_some())
    }

    /// Changes the kubeconfig, as rotating the cluster's certificates does.
    pub fn rotate_credentials(&mut self, id: &str) -> bool {
        self.change(id, |cluster, _| {
            cluster.credential_rotations += 1;
            true
        })
    }

    /// The next operation on this cluster or its pools is accepted, then fails with this error.
    pub fn fail_next_operation(&mut self, id: &str, code: &str, message: &str) {
        self.next_failures.insert(id.to_lowercase(), json!({"code": code, "message": message}));
    }

    pub fn cancel_failures(&mut self) {
        self.next_failures.clear();
    }

    /// Entra issues no more tokens to this client.
    pub fn remove_client(&mut self, client_id: &str) {
        self.unknown_clients.insert(client_id.to_owned());
    }

    fn change(&mut self, id: &str, change: impl FnOnce(&mut Cluster, &str) -> bool) -> bool {
        let etag = self.new_guid();
        let Some(cluster) = self.clusters.get_mut(&id.to_lowercase()) else { return false };
        cluster.document["eTag"] = json!(etag);
        change(cluster, &etag)
    }
}
