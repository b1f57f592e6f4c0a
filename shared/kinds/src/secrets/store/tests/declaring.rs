use serde_json::{Map, Value, json};
use trueup_contract::{Bounds, Declaration, Tags};

use super::bench::store;
use crate::secrets::store::SecretStore;
use crate::testing::read;

#[track_caller]
fn assert_refused(properties: Value, expected: &str) {
    let error = read::<SecretStore>(properties).unwrap_err();
    assert!(error.contains(expected), "{error}");
}

fn entry(value: Value) -> Value {
    store(json!({"db": {"password": value}}))
}

fn numbered(count: usize, value: Value) -> Value {
    (0..count).map(|index| (format!("n{index}"), value.clone())).collect::<Map<_, _>>().into()
}

#[test]
fn a_name_that_either_service_would_refuse_is_refused() {
    for name in ["my store", "a+b", "aws-prod", "SSM", "/prod", "prod/", "a//b", &["a"; 15].join("/")] {
        assert_refused(json!({"Name": name}), "Name: ");
    }
    for path in ["my db", "db/", "a//b", "dé"] {
        assert_refused(store(json!({path: {"a": "b"}})), &format!("Secrets.{path}: the key cannot"));
    }
    assert_refused(json!({"Name": "prod", "Tags": {"team": "a,b"}}), "Tags.team: cannot contain ','");
}

#[test]
fn a_recovery_window_is_zero_or_seven_to_thirty_days() {
    let accepts = |days: &i32| {
        read::<SecretStore>(json!({"Name": "prod", "RecoveryWindowInDays": days.to_string()})).is_ok()
    };
    assert_eq!([-1, 0, 1, 6, 7, 30, 31].into_iter().filter(accepts).collect::<Vec<_>>(), [0, 7, 30]);
}

#[test]
fn a_value_has_one_origin() {
    assert_refused(entry(json!({"Generate": {}, "From": {"SecretId": "a"}})), "has both Generate and From");
    assert_refused(entry(json!({"Genrate": {}})), "did you mean Generate?");
    assert_refused(entry(json!({"From": {"SecretId": "prod/db", "Key": "a"}})), "which is in this store");
}

#[test]
fn a_password_needs_characters_to_be_made_of() {
    let options = json!({"ExcludeLowercase": "true", "ExcludeUppercase": true, "ExcludePunctuation": true,
        "ExcludeCharacters": "012345678"});
    assert_refused(entry(json!({"Generate": options})), "fewer than two characters");
}

#[test]
fn a_secret_that_could_pass_64_kb_is_refused() {
    let keys = |excluded| {
        store(
            json!({"db": numbered(9, json!({"Generate": {"Length": 4096, "ExcludeCharacters": excluded}}))}),
        )
    };
    assert_refused(keys(""), "Secrets.db: can come to more than 65536 bytes");
    assert!(read::<SecretStore>(keys("\"\\")).is_ok());
    assert_refused(entry(json!("x".repeat(70_000))), "Secrets: makes the declaration");
}

#[test]
fn more_arns_than_the_answer_holds_are_refused() {
    assert!(read::<SecretStore>(store(numbered(30, json!({"a": "b"})))).is_ok());
    assert_refused(store(numbered(40, json!({"a": "b"}))), "these 40 secrets do not fit");
}

#[test]
fn a_source_outside_the_allowed_prefixes_is_refused() {
    let bounds = Bounds { readable_secret_prefixes: vec!["vendor/".into()], ..Bounds::unlimited() };
    let read = |id| {
        Declaration::read::<SecretStore>(&entry(json!({"From": {"SecretId": id}})), &Tags::new(), &bounds)
    };
    assert!(read("vendor/key").is_ok());
    assert!(
        read("admin/key").unwrap_err().to_string().starts_with("Secrets.db.password: trueup may not read")
    );
}

#[test]
fn neither_an_error_nor_debug_output_quotes_a_literal() {
    let error = read::<SecretStore>(store(json!({"db": "hunter2"}))).unwrap_err();
    assert_eq!(error, "Secrets.db: the value is not a map");
    assert!(!format!("{:?}", read::<SecretStore>(entry(json!("hunter2"))).unwrap()).contains("hunter2"));
}
