//! The real `sam deploy` installs template.yaml.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use trueup_sandbox::Template;

use crate::harness::{Cloud, Tools, project_file, run, tool};
use crate::virtual_cluster::{self, Eks};

#[tokio::test]
async fn sam_deploy_installs_a_trueup_that_serves_stacks() {
    let (cloud, sam) = tokio::join!(
        Cloud::private("sam-deploy", |options| options.install = false),
        tool(Tools::SAM, "sam")
    );

    // In place of `sam build`, which would compile everything again, the same layout around this build.
    let build = cloud.directory().join(".aws-sam/build");
    let built = Template(&project_file("template.yaml")).with_code(|binary| {
        let bootstrap = build.join(binary).join("bootstrap");
        fs::create_dir_all(build.join(binary))?;
        fs::write(&bootstrap, cloud.bootstrap(binary)?)?;
        fs::set_permissions(bootstrap, fs::Permissions::from_mode(0o755))?;
        Ok(binary.to_owned())
    });
    fs::write(build.join("template.yaml"), built.unwrap()).unwrap();

    let mut deploy = cloud.command(sam);
    deploy.args(["deploy", "--stack-name", "trueup", "--resolve-s3", "--no-confirm-changeset"]);
    deploy
        .args(["--capabilities", "CAPABILITY_IAM"])
        .env("HOME", cloud.directory())
        .env("SAM_CLI_POLL_DELAY", "1");
    run(&mut deploy).await.succeeded();

    let (eks, stack) = (Eks::new(&cloud, "after-sam"), cloud.stack("after-sam"));
    stack.create(&virtual_cluster::template("after-sam", json!({}))).await;
    assert_eq!(eks.remaining().await, [stack.output("Ref").await]);
    stack.delete().await;
    assert_eq!(eks.remaining().await, [""; 0]);
}
