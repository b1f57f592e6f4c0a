//! The sandbox itself: its routes, its faults, and where it makes up for the emulators.

use aws_sdk_cloudwatch::types::{ComparisonOperator, StateValue, Statistic};
use aws_sdk_emr::error::ProvideErrorMetadata;
use serde_json::{Value, json};
use trueup_models::emr_containers::EmrContainers;

use crate::harness::{Cloud, Filter, Moment, eventually, project_file, until};
use crate::virtual_cluster;

/// Has a rule copy matching events to a new queue, and gives the queue's URL.
async fn listen(cloud: &Cloud, name: &str, pattern: Value) -> String {
    let stack = cloud.stack(name);
    let target = json!({"Id": "queue", "Arn": {"Fn::GetAtt": ["Queue", "Arn"]}});
    let template = json!({
        "Resources": {
            "Queue": {"Type": "AWS::SQS::Queue"},
            "Rule": {"Type": "AWS::Events::Rule", "Properties": {"EventPattern": pattern, "Targets": [target]}},
        },
        "Outputs": {"Url": {"Value": {"Ref": "Queue"}}},
    });
    stack.create(&template).await;
    stack.output("Url").await
}

async fn next_message(cloud: &Cloud, queue: &str) -> Value {
    let sqs = aws_sdk_sqs::Client::new(&cloud.config);
    let receive = async || sqs.receive_message().queue_url(queue).send().await.unwrap().messages?.pop()?.body;
    serde_json::from_str(&eventually("a message", receive).await).unwrap()
}

fn without_retries(cloud: &Cloud) -> aws_sdk_sqs::Client {
    let once = aws_config::retry::RetryConfig::disabled();
    aws_sdk_sqs::Client::new(&cloud.config.to_builder().retry_config(once).build())
}

async fn queue_exists(cloud: &Cloud, name: &str) -> bool {
    let listed = without_retries(cloud).list_queues().queue_name_prefix(name).send().await.unwrap();
    !listed.queue_urls().is_empty()
}

#[tokio::test]
async fn a_change_of_alarm_state_becomes_an_event() {
    let cloud = Cloud::shared().await;
    let pattern = json!({"source": ["aws.cloudwatch"], "detail": {"alarmName": ["sandbox-alarm"], "state": {"value": ["ALARM"]}}});
    let queue = listen(&cloud, "sandbox-alarm", pattern).await;
    let cloudwatch = aws_sdk_cloudwatch::Client::new(&cloud.config);
    let alarm =
        cloudwatch.put_metric_alarm().alarm_name("sandbox-alarm").namespace("Test").metric_name("Load");
    let alarm = alarm.statistic(Statistic::Average).period(60).evaluation_periods(1).threshold(1.0);
    alarm.comparison_operator(ComparisonOperator::GreaterThanThreshold).send().await.unwrap();

    let set = cloudwatch.set_alarm_state().alarm_name("sandbox-alarm").state_value(StateValue::Alarm);
    set.state_reason("by hand").send().await.unwrap();

    let event = next_message(&cloud, &queue).await;
    assert_eq!(event["detail-type"], "CloudWatch Alarm State Change");
    assert_eq!(event["detail"]["state"]["reason"], "by hand");
    assert_eq!(event["resources"], json!(["arn:aws:cloudwatch:us-east-1:000000000000:alarm:sandbox-alarm"]));
    let read = cloudwatch.describe_alarms().alarm_names("sandbox-alarm").send().await.unwrap();
    assert_eq!(read.metric_alarms()[0].state_value(), Some(&StateValue::Alarm));
}

#[tokio::test]
async fn a_test_can_publish_as_an_aws_service() {
    let cloud = Cloud::shared().await;
    let queue = listen(&cloud, "sandbox-source", json!({"source": ["aws.health"]})).await;
    let id = cloud.put_event("aws.health", "AWS Health Event", &json!({})).await;
    assert_eq!(next_message(&cloud, &queue).await["id"], id);
}

#[tokio::test]
async fn a_message_is_delayed_but_by_no_more_than_fifteen_minutes() {
    let cloud = Cloud::shared().await;
    let sqs = aws_sdk_sqs::Client::new(&cloud.config);
    let queue = sqs.create_queue().queue_name("sandbox-delay").send().await.unwrap().queue_url.unwrap();
    let send = |delay: i32| {
        sqs.send_message().queue_url(&queue).message_body(delay.to_string()).delay_seconds(delay).send()
    };
    assert_eq!(send(901).await.unwrap_err().code(), Some("InvalidParameterValue"));
    send(900).await.unwrap();
    send(1).await.unwrap();
    assert_eq!(next_message(&cloud, &queue).await, 1);
}

#[tokio::test]
async fn moto_shares_the_account_and_has_the_fck_nat_images() {
    let cloud = Cloud::shared().await;
    let images = aws_sdk_ec2::Client::new(&cloud.config).describe_images().owners("568608671756");
    let images = images.send().await.unwrap().images.unwrap();
    let mut architectures: Vec<_> =
        images.iter().map(|image| image.architecture().unwrap().as_str()).collect();
    architectures.sort_unstable();
    architectures.dedup();
    assert_eq!(architectures, ["arm64", "x86_64"]);

    let secret =
        cloud.aws(&["secretsmanager", "create-secret", "--name", "sandbox-account"]).await.succeeded().json();
    assert!(secret["ARN"].as_str().unwrap().contains(":us-east-1:000000000000:"), "{secret}");
}

#[tokio::test]
async fn stacks_and_api_calls_see_each_others_secrets_and_parameters() {
    let cloud = Cloud::shared().await;
    let (secrets, ssm) =
        (aws_sdk_secretsmanager::Client::new(&cloud.config), aws_sdk_ssm::Client::new(&cloud.config));
    secrets.create_secret().name("sandbox-called").secret_string(r#"{"key":"one"}"#).send().await.unwrap();
    ssm.put_parameter().name("/sandbox/called").value("two").r#type("String".into()).send().await.unwrap();

    let both = "{{resolve:secretsmanager:sandbox-called:SecretString:key}} {{resolve:ssm:/sandbox/called}}";
    let properties = json!({"Name": "sandbox-declared", "SecretString": both});
    let secret = json!({"Type": "AWS::SecretsManager::Secret", "Properties": properties});
    cloud.stack("sandbox-references").create(&json!({"Resources": {"Secret": secret}})).await;

    let declared = secrets.get_secret_value().secret_id("sandbox-declared").send().await.unwrap();
    assert_eq!(declared.secret_string(), Some("one two"));
}

#[tokio::test]
async fn a_call_whose_reply_is_lost_still_takes_effect() {
    let cloud = Cloud::shared().await;
    let create = Filter::action("CreateQueue").containing("sandbox-lost");
    cloud.lose_reply(create.clone());
    without_retries(&cloud).create_queue().queue_name("sandbox-lost").send().await.unwrap_err();
    assert!(queue_exists(&cloud, "sandbox-lost").await);
    without_retries(&cloud).create_queue().queue_name("sandbox-lost").send().await.unwrap();
    assert_eq!(cloud.calls(&create).iter().map(|call| call.status).collect::<Vec<_>>(), [None, Some(200)]);
}

#[tokio::test]
async fn a_call_during_an_outage_has_no_effect() {
    let cloud = Cloud::shared().await;
    let create = || without_retries(&cloud).create_queue().queue_name("sandbox-outage").send();
    let outage = cloud.cut_off(Filter::action("CreateQueue").containing("sandbox-outage"));
    create().await.unwrap_err();
    create().await.unwrap_err();
    assert!(!queue_exists(&cloud, "sandbox-outage").await);
    drop(outage);
    create().await.unwrap();
}

#[tokio::test]
async fn a_call_can_be_held_before_or_after_its_effect() {
    let cloud = Cloud::shared().await;
    for (name, moment) in [("sandbox-before", Moment::BeforeEffect), ("sandbox-after", Moment::AfterEffect)] {
        let mut hold = cloud.hold(Filter::action("CreateQueue").containing(name), moment);
        let creation = tokio::spawn(without_retries(&cloud).create_queue().queue_name(name).send());
        let call = hold.caught().await.unwrap();
        assert_eq!(queue_exists(&cloud, name).await, moment == Moment::AfterEffect);
        assert!(!creation.is_finished());
        assert!(cloud.kill_caller(&call).is_err(), "the caller is this test, not a function");
        drop(hold);
        creation.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn the_emr_models_events_reach_the_rules_that_match_them() {
    let cloud = Cloud::shared().await;
    let pattern =
        json!({"source": ["aws.emr"], "detail": {"name": ["sandbox-events"], "state": ["WAITING"]}});
    let queue = listen(&cloud, "sandbox-events", pattern).await;
    let instances = aws_sdk_emr::types::JobFlowInstancesConfig::builder();
    let launch = aws_sdk_emr::Client::new(&cloud.config).run_job_flow().name("sandbox-events");
    let launch = launch.release_label("emr-7.5.0").service_role("Service").job_flow_role("Instances");
    let group = aws_sdk_emr::types::InstanceGroupConfig::builder().instance_role("MASTER".into());
    let group = group.instance_type("m5.xlarge").instance_count(1).build();
    let instances = instances.instance_groups(group).keep_job_flow_alive_when_no_steps(true).build();
    let id = launch.instances(instances).send().await.unwrap().job_flow_id.unwrap();
    assert_eq!(next_message(&cloud, &queue).await["detail"]["clusterId"], id);
}

#[tokio::test]
async fn an_answer_over_4096_bytes_fails_its_resource() {
    let cloud = Cloud::shared().await;
    let stack = cloud.stack("sandbox-long");
    let mut hold = cloud.hold(Filter::answers().containing("sandbox-long"), Moment::BeforeEffect);
    stack.begin_create(&virtual_cluster::template("sandbox-long", json!({}))).await;
    let answer = hold.caught().await.unwrap();

    let put = reqwest::Client::builder().no_proxy().build().unwrap().put(format!(
        "{}{}",
        cloud.endpoint(),
        answer.uri
    ));
    put.body(format!("{:4097}", answer.body)).send().await.unwrap();
    until("the failure", async || stack.status().await != "CREATE_IN_PROGRESS").await;
    drop(hold);
    stack.failed_saying(&["Response object is too long"]).await;
}

#[tokio::test]
async fn with_iam_enforced_a_function_can_do_only_what_its_role_allows() {
    let cloud = Cloud::private("sandbox-iam", |options| options.enforce_iam = true).await;
    cloud.stack("allowed").create(&virtual_cluster::template("allowed", json!({}))).await;

    let lambda = aws_sdk_lambda::Client::new(&cloud.config);
    let scale = lambda.get_function_configuration().function_name(cloud.installed("ScaleFunction"));
    let role = scale.send().await.unwrap().role.unwrap();
    let denial =
        json!({"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "*", "Resource": "*"}]});
    let put =
        aws_sdk_iam::Client::new(&cloud.config).put_role_policy().role_name(role.rsplit('/').next().unwrap());
    put.policy_name("deny").policy_document(denial.to_string()).send().await.unwrap();

    let event = serde_json::from_str(&project_file("events/scale/emr-cluster-state-change.json")).unwrap();
    let invocation = cloud.invoke("ScaleFunction", &event).await;
    assert!(invocation.payload.to_string().contains("AccessDenied"), "{invocation:?}");
}

#[tokio::test]
async fn a_cleanup_announces_its_delete_and_a_failed_delete_spares_its_dependencies() {
    let cloud = Cloud::shared().await;
    let stack = cloud.stack("sandbox-deletes");
    let named = |name| {
        let mut template = virtual_cluster::template("sandbox-deletes", json!({"Name": name}));
        template["Resources"]["Queue"] = json!({"Type": "AWS::SQS::Queue"});
        template["Resources"]["Spark"]["DependsOn"] = json!("Queue");
        template
    };
    stack.create(&named("first")).await;
    stack.update(&named("second")).await;
    assert!(stack.statuses_of("Spark").await.contains(&"DELETE_IN_PROGRESS".to_owned()));

    let id = stack.output("Ref").await;
    cloud.model(|model: &mut EmrContainers| model.start_job_run(&id)).unwrap().unwrap();
    assert_eq!(stack.try_delete().await, "DELETE_FAILED");
    assert!(queue_exists(&cloud, "sandbox-deletes").await);

    cloud.model(|model: &mut EmrContainers| model.finish_job_runs(&id)).unwrap();
    stack.delete().await;
    assert!(!queue_exists(&cloud, "sandbox-deletes").await);
}
