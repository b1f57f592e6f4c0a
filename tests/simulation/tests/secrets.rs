//! Stories about secret stores and references.

use jiff::SignedDuration;
use serde_json::{Value, json};
use trueup_contract::tags;
use trueup_core::model::Health;
use trueup_models::secrets::Secrets;
use trueup_simulation::faults::Fault;
use trueup_simulation::scenarios::STACK;

use crate::fixture::Story;

const DB: &str = "prod-0/db";
const MARKER: &str = "/prod-0/secrets-store";

fn store() -> Story {
    Story::about("secret-store", |_| {})
}

fn with_keys(keys: Value) -> Value {
    json!({"Secrets": {"db": keys}})
}

impl Story {
    fn in_secrets_manager<T>(&self, act: impl FnOnce(&mut Secrets) -> T) -> T {
        self.meddle("Secrets Manager", |models, _| act(models.get()))
    }

    fn db(&self) -> Value {
        serde_json::from_str(self.world().models.get::<Secrets>().value(DB).unwrap()).unwrap()
    }
}

#[test]
fn a_write_between_a_repairs_read_and_its_own_is_not_superseded() {
    let mut story = store();
    story.create(json!({}));
    let theirs =
        json!({"host": "by-hand", "password": "newer", "token": story.db()["token"], "apiKey": "only-copy"});
    story.in_secrets_manager(|model| {
        model.put_key(DB, "password", None);
        model.race_next_write(DB, &theirs.to_string());
    });
    story.await_check();
    story.await_check();
    let mut expected = theirs;
    expected["host"] = json!("first.example");
    assert_eq!((story.db(), story.health()), (expected, Health::Ready));
}

#[test]
fn a_draft_that_never_became_current_is_neither_recovered_nor_taken_for_written() {
    let mut story = store();
    story.create(with_keys(json!({"password": "changeme"})));
    let theirs = json!({"password": "changeme", "apiKey": "only-copy"});
    story.in_secrets_manager(|model| model.race_next_write(DB, &theirs.to_string()));
    assert_eq!(story.deploy_with(with_keys(json!({"password": {"Generate": {}}}))), "UPDATE_COMPLETE");
    let generated = story.db();
    assert_eq!(
        (generated["password"].as_str().unwrap().len(), &generated["apiKey"]),
        (32, &theirs["apiKey"])
    );

    story.in_secrets_manager(|model| {
        model.put_key(DB, "password", None);
        model.put_key(DB, "apiKey", Some("only-copy"));
    });
    story.await_check();
    assert_eq!(story.db(), generated);
}

#[test]
fn a_draft_left_by_a_crash_is_used_only_if_it_is_still_what_is_wanted() {
    let mut story = store();
    story.in_secrets_manager(|model| model.put("vendor", "one"));
    story.create(with_keys(json!({"copy": {"From": {"SecretId": "vendor"}}})));
    story.in_secrets_manager(|model| model.put("vendor", "two"));
    story.await_fault("UpdateSecretVersionStage", Fault::CrashBefore);
    story.in_secrets_manager(|model| model.put("vendor", "three"));
    story.await_check();
    story.await_check();
    let held = story.in_secrets_manager(|model| model.values_since_tagged(DB, tags::INCARNATION).join(" "));
    assert_eq!(held, r#"{"copy":"one"} {"copy":"three"}"#);
}

#[test]
fn a_secret_with_a_trailing_comma_outlasts_checks_and_deploys() {
    let broken = r#"{"host":"h","password":"new","apiKey":"only-copy",}"#;
    let mut story = store();
    story.create(json!({}));
    story.in_secrets_manager(|model| model.put(DB, broken));
    story.await_check();
    assert!(story.status().drift.iter().any(|drift| drift.difference.live == "unreadable"));
    assert_eq!(story.deploy_with(json!({"Tags": {"team": "ml"}})), "UPDATE_COMPLETE");
    assert_eq!(story.deploy_with(with_keys(json!({"host": "other"}))), "UPDATE_ROLLBACK_COMPLETE");
    assert!(story.reason().contains("secret prod-0/db is not a JSON object"), "{}", story.reason());
    story.await_check();
    assert_eq!(story.world().models.get::<Secrets>().value(DB), Some(broken));
}

#[test]
fn rights_that_rest_on_a_tag_are_waited_for_from_creation_to_deletion() {
    let mut story = store();
    story.in_secrets_manager(|model| model.require_tag(tags::INSTALLATION, SignedDuration::from_secs(40)));
    story.create(json!({}));
    assert_eq!(story.health(), Health::Ready);

    let strip = |story: &Story| story.in_secrets_manager(|model| model.edit_tags(DB, |tags| tags.clear()));
    strip(&story);
    let mut keys = story.declarations.base["Secrets"]["db"].clone();
    keys["host"] = json!("other");
    assert_eq!(story.deploy_with(with_keys(keys)), "UPDATE_COMPLETE");
    assert_eq!(story.db()["host"], "other");

    strip(&story);
    assert_eq!(story.delete_stack(STACK), "DELETE_COMPLETE");
    assert_eq!(story.world().models.get::<Secrets>().value(DB), None);
}

#[test]
fn an_edit_of_one_key_leaves_another_that_was_edited_by_hand() {
    let declaring = |host: &str| json!({"DriftPolicy": "Report", "Secrets": {"db": {"host": host, "user": "app", "password": {"Generate": {}}}}});
    let mut story = store();
    story.create(declaring("a"));
    story.in_secrets_manager(|model| ["host", "user"].map(|key| model.put_key(DB, key, Some("by-hand"))));
    let mut expected = story.db();
    assert_eq!(story.deploy_with(declaring("b")), "UPDATE_COMPLETE");
    expected["host"] = json!("b");
    assert_eq!(story.db(), expected);
}

#[test]
fn an_adopted_store_lets_go_of_what_it_found_and_deletes_what_it_made() {
    let (generated, theirs) = (json!({"Generate": {}}), r#"{"password":"theirs","port":5432}"#);
    let mut story = store();
    story.in_secrets_manager(|model| [DB, "prod-0/found"].map(|name| model.put(name, theirs)));
    let secrets =
        json!({"db": {"password": generated, "host": "h"}, "found": {"port": generated}, "made": {"a": "b"}});
    story.create(json!({"Adopt": "prod-0", "Secrets": secrets}));
    let emptied = json!({"Adopt": "prod-0", "Secrets": {"db": {"port": generated}}});
    assert_eq!(story.deploy_with(emptied), "UPDATE_COMPLETE");
    assert_eq!(story.delete_stack(STACK), "DELETE_COMPLETE");
    story.await_check();
    let left = story.in_secrets_manager(|model| {
        [DB, "prod-0/found", "prod-0/made"].map(|name| model.value(name).map(str::to_owned))
    });
    assert_eq!(left, [Some(theirs.to_owned()), Some(theirs.to_owned()), None]);
    assert!(story.world().models.live().iter().all(|live| !live.tags.contains_key(tags::RESOURCE)));
}

#[test]
fn an_edit_that_names_something_unreadable_fails_its_deploy() {
    let mut story = store();
    let copying = |id: &str| with_keys(json!({"copy": {"From": {"SecretId": id}}}));
    story.create(copying("prod-0/stranger"));
    assert_eq!(story.deploy_with(copying("absent")), "UPDATE_ROLLBACK_COMPLETE");
    assert!(story.reason().contains("cannot read secret absent"), "{}", story.reason());

    let mut story = Story::about("secret-ref", |_| {});
    story.create(json!({}));
    assert_eq!(story.deploy_with(json!({"VersionId": "0".repeat(32)})), "UPDATE_ROLLBACK_COMPLETE");
    assert!(story.reason().contains("cannot read secret theirs-0/db"), "{}", story.reason());
}

#[test]
fn a_purged_store_leaves_alone_the_one_that_somebody_has_built_under_its_name() {
    let mut story = store();
    let id = story.create(json!({}));
    story.edit("purge everything", &id);
    let theirs =
        [(tags::INSTALLATION, "trueup"), (tags::RESOURCE, "other/Store"), (tags::INCARNATION, "theirs")];
    story.in_secrets_manager(|model| {
        model.set_parameter(MARKER, "theirs");
        model.edit_tags(MARKER, |tags| tags.extend(theirs.map(|(key, value)| (key.into(), value.into()))));
    });
    let writes = story.writes();
    story.await_check();
    story.await_check();
    assert_eq!((story.writes(), story.health()), (writes, Health::Missing));
}
