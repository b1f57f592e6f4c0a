use serde_json::json;

use super::*;
use crate::Pace;

struct World {
    model: EmrContainers,
    now: Timestamp,
}

fn realistic() -> Conditions {
    Conditions { pace: Pace::Realistic, ..Conditions::sandbox(7) }
}

fn declaration(namespace: &str, token: &str) -> Value {
    json!({
        "name": "spark",
        "clientToken": token,
        "containerProvider": {"type": "EKS", "id": "analytics", "info": {"eksInfo": {"namespace": namespace}}},
    })
}

impl World {
    fn new(conditions: Conditions) -> Self {
        Self { model: EmrContainers::new(conditions), now: "2026-01-01T00:00:00Z".parse().unwrap() }
    }

    /// The reply, or `Code: message`.
    fn call(&mut self, method: &str, uri: &str, body: Value) -> Result<Value, String> {
        let request = http::Request::builder().method(method).uri(uri).body(body.to_string().into()).unwrap();
        let response = self.model.handle(&request, self.now);
        let body: Value = serde_json::from_slice(response.body()).unwrap();
        match response.headers().get("x-amzn-errortype") {
            Some(code) => Err(format!("{}: {}", code.to_str().unwrap(), body["message"])),
            None => Ok(body),
        }
    }

    fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
        self.model.advance(self.now);
    }

    fn create(&mut self, namespace: &str, token: &str) -> Result<String, String> {
        let reply = self.call("POST", "/virtualclusters", declaration(namespace, token))?;
        Ok(reply["id"].as_str().unwrap().to_owned())
    }

    fn running(&mut self, namespace: &str) -> String {
        let id = self.create(namespace, namespace).unwrap();
        self.wait(60);
        id
    }

    fn describe(&mut self, id: &str) -> Result<Value, String> {
        Ok(self.call("GET", &format!("/virtualclusters/{id}"), Value::Null)?["virtualCluster"].take())
    }

    fn delete(&mut self, id: &str) -> Result<Value, String> {
        self.call("DELETE", &format!("/virtualclusters/{id}"), Value::Null)
    }
}

#[test]
fn creation_and_deletion_pass_through_their_states() {
    let mut world = World::new(realistic());
    let id = world.create("emr", "t").unwrap();
    let mut states = Vec::new();
    for _ in 0..2 {
        states.push(world.describe(&id).unwrap()["state"].take());
        while let Some(due) = world.model.next_change() {
            world.now = due;
            states.push(world.describe(&id).unwrap()["state"].take());
        }
        world.delete(&id).ok();
    }
    assert_eq!(states, ["SUBMITTED", "BOOTSTRAPPING", "RUNNING", "TERMINATING", "TERMINATED"]);
    assert_eq!(world.model.live(), []);
}

#[test]
fn a_token_gives_the_same_cluster_even_after_its_deletion() {
    let mut world = World::new(realistic());
    let id = world.running("emr");
    world.delete(&id).unwrap();
    world.wait(60);
    assert_eq!(world.create("emr", "emr").unwrap(), id);
    assert_eq!(world.model.state(&id), Some("TERMINATED"));
    assert_ne!(world.create("emr", "another").unwrap(), id);
}

#[test]
fn a_namespace_is_taken_until_its_cluster_has_terminated() {
    let mut world = World::new(realistic());
    let id = world.running("emr");
    world.delete(&id).unwrap();
    assert!(world.create("emr", "second").unwrap_err().contains("already exists in the given namespace"));
    world.wait(60);
    world.create("emr", "second").unwrap();
}

#[test]
fn delete_refuses_unknown_deleted_and_busy_clusters_with_one_code() {
    let mut world = World::new(realistic());
    let (deleted, busy) = (world.running("a"), world.running("b"));
    world.delete(&deleted).unwrap();
    world.model.start_job_run(&busy).unwrap();
    for id in ["unknown", &deleted, &busy] {
        assert!(world.delete(id).unwrap_err().starts_with("ValidationException"), "{id}");
    }
    assert!(world.describe("unknown").unwrap_err().starts_with("ResourceNotFoundException"));
    world.model.finish_job_runs(&busy);
    world.delete(&busy).unwrap();
}

#[test]
fn job_runs_queue_behind_the_limit_and_can_be_cancelled() {
    let mut world = World::new(realistic());
    let id = world.running("emr");
    let limit = json!({"clientToken": "u", "schedulerConfiguration": {"maxConcurrentJobRuns": 1}});
    world.call("PATCH", &format!("/virtualclusters/{id}"), limit).unwrap();
    let jobs = format!("/virtualclusters/{id}/jobruns");
    let [first, second] = ["1", "2"].map(|token| {
        let started = world.call("POST", &jobs, json!({"clientToken": token})).unwrap();
        format!("{jobs}/{}", started["id"].as_str().unwrap())
    });
    assert_eq!(world.call("GET", &second, Value::Null).unwrap()["jobRun"]["state"], "PENDING");
    world.call("DELETE", &first, Value::Null).unwrap();
    let running = world.call("GET", &format!("{jobs}?states=RUNNING"), Value::Null).unwrap();
    assert_eq!(running["jobRuns"].as_array().unwrap().len(), 1);
    world.call("DELETE", &second, Value::Null).unwrap();
    world.delete(&id).unwrap();
}

#[test]
fn an_update_replaces_the_scheduler_limits_once_per_token() {
    let mut world = World::new(realistic());
    let id = world.running("emr");
    let mut update = |token: &str, limits: Value| {
        let body = json!({"clientToken": token, "schedulerConfiguration": limits});
        world.call("PATCH", &format!("/virtualclusters/{id}"), body).unwrap();
        world.describe(&id).unwrap()["schedulerConfiguration"].take()
    };
    let (queue, slots) = (json!({"maxInQueueJobRuns": 100}), json!({"maxConcurrentJobRuns": 2}));
    assert_eq!(update("a", queue.clone()), queue);
    assert_eq!(update("b", slots.clone()), slots);
    assert_eq!(update("a", queue), slots);
    assert_eq!(update("c", json!({})), Value::Null);
}

#[test]
fn lists_are_filtered_and_paged() {
    let mut world = World::new(Conditions { page_size: Some(2), ..realistic() });
    let mut ids = ["a", "b", "c", "d"].map(|namespace| world.running(namespace)).to_vec();
    world.delete(&ids.remove(0)).unwrap();
    let uri = "/virtualclusters?containerProviderId=analytics&states=RUNNING&states=ARRESTED";
    let first = world.call("GET", uri, Value::Null).unwrap();
    let token = first["nextToken"].as_str().unwrap();
    let second = world.call("GET", &format!("{uri}&nextToken={token}"), Value::Null).unwrap();
    assert_eq!(second.get("nextToken"), None);
    let pages = [&first, &second].map(|page| page["virtualClusters"].as_array().unwrap());
    ids.sort();
    assert_eq!(pages.into_iter().flatten().map(|c| c["id"].as_str().unwrap()).collect::<Vec<_>>(), ids);
    let elsewhere = world.call("GET", "/virtualclusters?containerProviderId=other", Value::Null).unwrap();
    assert_eq!(elsewhere, json!({"virtualClusters": []}));
}

#[test]
fn reads_lag_behind_writes_but_the_truth_does_not() {
    let mut world = World::new(Conditions { read_lag: SignedDuration::from_secs(30), ..realistic() });
    let id = world.create("emr", "t").unwrap();
    assert!(world.describe(&id).unwrap_err().starts_with("ResourceNotFoundException"));
    assert_eq!(world.model.live().len(), 1);
    world.wait(30);
    world.delete(&id).unwrap();
    assert_eq!(world.describe(&id).unwrap()["state"], "RUNNING");
    assert_eq!(world.model.live(), []);
    world.wait(30);
    assert_eq!(world.describe(&id).unwrap()["state"], "TERMINATING");
}

#[test]
fn tags_are_merged_removed_and_limited_to_fifty() {
    let mut world = World::new(realistic());
    let id = world.running("emr");
    let arn = world.describe(&id).unwrap()["arn"].as_str().unwrap().replace(':', "%3A").replace('/', "%2F");
    let uri = format!("/tags/{arn}");
    world.call("POST", &uri, json!({"tags": {"a": "1", "b c": "2"}})).unwrap();
    world.call("POST", &uri, json!({"tags": {"a": "3", "d": ""}})).unwrap();
    world.call("DELETE", &format!("{uri}?tagKeys=b%20c"), Value::Null).unwrap();
    let many: BTreeMap<_, _> = (0..49).map(|n| (n.to_string(), "x")).collect();
    world.call("POST", &uri, json!({"tags": many})).unwrap_err();
    assert_eq!(world.call("GET", &uri, Value::Null).unwrap(), json!({"tags": {"a": "3", "d": ""}}));
}

#[test]
fn a_failed_creation_says_why_and_frees_the_namespace() {
    let mut world = World::new(realistic());
    world.model.fail_next_creation("No access to the namespace");
    let id = world.running("emr");
    let failed = world.describe(&id).unwrap();
    assert_eq!(failed["state"], "TERMINATED_WITH_ERRORS");
    assert_eq!(failed["stateDetails"], "No access to the namespace");
    world.create("emr", "again").unwrap();
}

#[test]
fn an_arrested_cluster_keeps_its_namespace_and_runs_no_job() {
    let mut world = World::new(realistic());
    let id = world.running("emr");
    assert!(world.model.arrest(&id));
    world.wait(3600);
    assert_eq!(world.describe(&id).unwrap()["state"], "ARRESTED");
    assert_eq!(world.model.start_job_run(&id), None);
    world.create("emr", "again").unwrap_err();
}

#[test]
fn input_outside_the_api_model_is_refused() {
    let mut world = World::new(realistic());
    for (pointer, value) in [
        ("/name", json!("has space")),
        ("/name", json!("n".repeat(65))),
        ("/clientToken", json!("t".repeat(65))),
        ("/containerProvider/type", json!("ECS")),
        ("/containerProvider/info", Value::Null),
        ("/containerProvider/info/eksInfo/namespace", json!("-emr")),
    ] {
        let mut body = declaration("emr", "t");
        *body.pointer_mut(pointer).unwrap() = value;
        let refusal = world.call("POST", "/virtualclusters", body).unwrap_err();
        assert!(refusal.starts_with("ValidationException"), "{pointer}: {refusal}");
    }
    assert_eq!(world.model.live(), []);
}

#[test]
fn calls_over_the_quota_are_throttled_until_it_refills() {
    let mut world = World::new(Conditions { quotas: true, ..realistic() });
    let served = |world: &mut World| {
        (0..40).filter_map(|_| world.call("GET", "/virtualclusters", json!({})).ok()).count()
    };
    assert_eq!(served(&mut world), 25);
    world.wait(3);
    assert_eq!(served(&mut world), 3);
}
