//! The DynamoDB table passes the same contract as the simulated one.

use aws_sdk_dynamodb::types::{BillingMode, GlobalSecondaryIndex};
use trueup_simulation::store_contract;

use crate::harness::Cloud;

#[tokio::test]
async fn the_table_keeps_the_contract_that_it_shares_with_the_simulation() {
    const COPY: &str = "store-contract";
    let cloud = Cloud::shared().await;
    let dynamodb = aws_sdk_dynamodb::Client::new(&cloud.config);
    // A copy of the installed table's definition, which no function reads.
    let installed =
        dynamodb.describe_table().table_name(cloud.installed("Table")).send().await.unwrap().table.unwrap();
    let indexes = installed.global_secondary_indexes().iter().map(|index| {
        GlobalSecondaryIndex::builder()
            .set_index_name(index.index_name.clone())
            .set_key_schema(index.key_schema.clone())
            .set_projection(index.projection.clone())
            .build()
            .unwrap()
    });
    let copy = dynamodb
        .create_table()
        .table_name(COPY)
        .billing_mode(BillingMode::PayPerRequest)
        .set_global_secondary_indexes(Some(indexes.collect()))
        .set_attribute_definitions(installed.attribute_definitions)
        .set_key_schema(installed.key_schema);
    copy.send().await.unwrap();

    store_contract::check(&trueup_aws::Table::new(&cloud.config, COPY)).await;
}
