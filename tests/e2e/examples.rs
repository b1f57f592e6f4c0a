//! Every template in `examples/` is valid, deploys as it is, stays as declared, and deletes.

use futures::future::join_all;

use crate::command::launch_by_hand;
use crate::harness::{Cloud, project_path};

#[tokio::test]
async fn every_example_validates_deploys_and_deletes() {
    let cloud = Cloud::private("examples", |_| {}).await;
    let paths = std::fs::read_dir(project_path("examples")).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "yaml")).collect();
    assert!(paths.iter().any(|path| path.ends_with("platform.yaml")));

    let deployments = paths.iter().map(async |path| {
        let (file, text) = (path.to_str().unwrap(), std::fs::read_to_string(path).unwrap());
        let validated = cloud.trueup(&["validate", file, "--json"]).await.succeeded().json();
        assert_eq!(validated["warnings"], serde_json::json!([]), "{file}");

        let mut stack = cloud.stack(path.file_stem().unwrap().to_str().unwrap());
        // The one value that an example cannot have a default for.
        if text.contains("!Ref ClusterId") {
            let id = launch_by_hand(&cloud, &stack.name).await;
            stack = stack.with_parameter("ClusterId", &id);
        }
        stack.create(&text).await;
        cloud.trueup(&["plan", file, "--stack", &stack.name]).await.succeeded();
        stack
    });
    let stacks = join_all(deployments).await;
    cloud.trueup(&["drift"]).await.succeeded();
    join_all(stacks.iter().map(|stack| stack.delete())).await;
    assert_eq!(cloud.trueup(&["status", "--json"]).await.json()["resources"], serde_json::json!([]));
}
