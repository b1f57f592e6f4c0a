//! What the alarms and the dashboard watch is what the functions publish.

use serde_json::{Value, json};
use trueup_engine::metrics::{Metric, NAMESPACE};
use trueup_models::emr::Emr;

use super::{cluster, of_type, translate};
use crate::harness::{Cloud, custom_resource, template_of, until};
use crate::virtual_cluster::{self, Eks};

/// Runs a tick, and gives the newest line of metrics.
async fn readings(cloud: &Cloud) -> Value {
    assert!(!cloud.invoke("DriftFunction", &json!({})).await.failed);
    let logs = cloud.function_logs().unwrap();
    let mut lines = logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.rfind(|line| line.get("ChecksReleased").is_some()).unwrap_or_default()
}

async fn comes_to(cloud: &Cloud, metric: &str, count: u32) {
    until(&format!("{metric} to be {count}"), async || readings(cloud).await[metric] == count).await;
}

#[tokio::test]
async fn trouble_is_counted_and_named_for_as_long_as_it_lasts() {
    let cloud = Cloud::private("monitoring", |_| {}).await;
    let (lost, short) = (cloud.stack("lost"), cloud.stack("short"));
    let reported = virtual_cluster::template("lost", json!({"OnMissing": "Report"}));
    let scaled = template_of("Etl", custom_resource("Custom::EmrCluster", cluster("short")), &[]);
    tokio::join!(lost.create(&reported), short.create(&scaled));
    comes_to(&cloud, "ResourcesNeedingAttention", 0).await;
    comes_to(&cloud, "ResourcesShortOfCapacity", 0).await;

    Eks::new(&cloud, "lost").delete_by_hand(&lost.output("Ref").await).await;
    // Any command makes a step, which saves waiting for the next check.
    cloud.trueup(&["resume", "lost/Spark"]).await.succeeded();
    comes_to(&cloud, "ResourcesNeedingAttention", 1).await;
    assert!(cloud.function_logs().unwrap().contains(r#""resources":"lost/Spark""#));

    let id = short.output("Ref").await;
    cloud.model(|emr: &mut Emr| emr.suspend(&id, "workers")).unwrap().unwrap();
    cloud.trueup(&["pause", "short/Etl"]).await.succeeded();
    comes_to(&cloud, "ResourcesShortOfCapacity", 1).await;

    tokio::join!(lost.delete(), short.delete());
    comes_to(&cloud, "ResourcesNeedingAttention", 0).await;
    comes_to(&cloud, "ResourcesShortOfCapacity", 0).await;

    let (line, translation) = tokio::join!(readings(&cloud), translate("trueup", json!({})));
    let is_published = |name: &Value| {
        let only_when_not_zero = [Metric::RequestsRescued, Metric::StepsInterrupted];
        line.get(name.as_str().unwrap()).is_some()
            || only_when_not_zero.iter().any(|it| *name == format!("{it:?}"))
    };
    for (name, alarm) in of_type(&translation, "AWS::CloudWatch::Alarm") {
        if !name.ends_with("DeadLettersAlarm") {
            assert!(alarm["Namespace"] == NAMESPACE && is_published(&alarm["MetricName"]), "{name}");
            assert_eq!(alarm["Dimensions"], json!([{"Name": "Installation", "Value": line["Installation"]}]));
        }
    }
    let body = translation["Resources"]["Dashboard"]["Properties"]["DashboardBody"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(body).unwrap();
    let widgets = dashboard["widgets"].as_array().unwrap().iter();
    let graphed = widgets.filter_map(|widget| widget["properties"]["metrics"].as_array()).flatten();
    let ours: Vec<_> = graphed.filter(|metric| metric[0] == NAMESPACE).collect();
    assert!(ours.len() == 6 && ours.iter().all(|metric| is_published(&metric[1])), "{ours:?}");
}
