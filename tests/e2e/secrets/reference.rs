use serde_json::json;

use super::{Vault, reference_template};
use crate::harness::Cloud;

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
