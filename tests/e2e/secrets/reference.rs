use serde_json::json;

use super::{Vault, reference_template, store_template};
use crate::harness::{Cloud, Filter};

#[tokio::test]
async fn a_reference_reads_a_key_a_version_or_the_whole_of_any_secret() {
    let cloud = Cloud::shared().await;
    let (vault, stack) = (Vault::of(&cloud), cloud.stack("reference"));
    let first = vault.create("theirs/db", json!({"password": "first"})).await;
    let current = json!({"password": "se\"cond é", "port": 5432});
    vault.put("theirs/db", current.clone()).await;
    vault.create("theirs/other", json!({"password": "other"})).await;

    stack.create(&reference_template(json!({"Store": "theirs", "Path": "db", "Key": "password"}))).await;
    let (outputs, arn) = (stack.outputs().await, vault.describe("theirs/db").await.unwrap().arn.unwrap());
    assert_eq!([&outputs["Value"], &outputs["Arn"], &outputs["Ref"]], ["se\"cond é", &arn, &arn]);
    let answer = cloud.answers().into_iter().find(|answer| answer.body["PhysicalResourceId"] == arn).unwrap();
    assert_eq!(answer.body["NoEcho"], true);

    for (properties, expected) in [
        (json!({"Store": "theirs", "Path": "db"}), current.to_string().as_str()),
        (json!({"Store": "theirs", "Path": "db", "Key": "password", "VersionId": first}), "first"),
        (json!({"Store": "theirs", "Path": "other", "Key": "password"}), "other"),
    ] {
        stack.update(&reference_template(properties)).await;
        assert_eq!(stack.output("Value").await, expected);
    }
    stack.delete().await;
    assert_eq!((vault.value("theirs/db").await, vault.tags("theirs/db").await.len()), (current, 0));
}

#[tokio::test]
async fn the_command_prints_a_key_or_the_whole_secret() {
    let cloud = Cloud::shared().await;
    Vault::of(&cloud).create("printed/a/b", json!({"port": 5432})).await;
    assert_eq!(
        cloud.trueup(&["secret", "get", "printed", "a/b", "port"]).await.succeeded().stdout.trim_end(),
        "5432"
    );
    assert_eq!(
        cloud.trueup(&["secret", "get", "printed", "a/b"]).await.succeeded().json(),
        json!({"port": 5432})
    );
}

#[tokio::test]
async fn a_newer_version_is_announced_and_a_vanished_key_is_drift() {
    let cloud = Cloud::shared().await;
    let (vault, stack) = (Vault::of(&cloud), cloud.stack("reference-moves"));
    vault.create("moving/db", json!({"password": "first"})).await;
    stack.create(&reference_template(json!({"Store": "moving", "Path": "db", "Key": "password"}))).await;
    vault.put("moving/db", json!({"password": "second"})).await;
    cloud.trueup(&["drift", "reference-moves/Reference", "--repair"]).await.succeeded();
    cloud.await_published("Outputs Changed", "reference-moves").await;

    vault.put("moving/db", json!({})).await;
    let found = cloud.trueup(&["drift", "reference-moves/Reference", "--json"]).await;
    assert!(found.code == Some(2) && found.stdout.contains("has no key password"), "{found:?}");
}

#[tokio::test]
async fn nothing_outside_the_readable_prefixes_is_read_copied_or_adopted() {
    let cloud = Cloud::private("secret-prefixes", |options| {
        options.parameters.insert("ReadableSecretPrefixes".into(), "open/".into());
    })
    .await;
    let vault = Vault::of(&cloud);
    for name in ["open/db", "closed/db"] {
        vault.create(name, json!({"password": "x"})).await;
    }
    let generated = json!({"db": {"password": {"Generate": {}}}});
    let copied = json!({"db": {"password": {"From": {"SecretId": "closed/db", "Key": "password"}}}});
    for (name, template) in [
        ("read", reference_template(json!({"Store": "closed", "Path": "db"}))),
        ("copy", store_template(json!({"Name": "open/copy", "Secrets": copied}))),
        ("adopt", store_template(json!({"Name": "closed", "Adopt": "closed", "Secrets": generated}))),
    ] {
        let stack = cloud.stack(name);
        assert_eq!(stack.try_create(&template).await, "ROLLBACK_COMPLETE");
        stack.failed_saying(&["closed/db", "ReadableSecretPrefixes"]).await;
    }
    cloud.trueup(&["secret", "get", "open", "db"]).await.succeeded();
    let refused = cloud.trueup(&["secret", "get", "closed", "db"]).await;
    assert!(refused.code == Some(1) && refused.stderr.contains("ReadableSecretPrefixes"), "{refused:?}");
    for action in ["GetSecretValue", "TagResource"] {
        assert!(cloud.calls(&Filter::action(action).containing("closed/db")).is_empty());
    }
}
