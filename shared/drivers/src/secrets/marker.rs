//! The SSM parameters that mark stores.

use aws_sdk_ssm::Client;
use aws_sdk_ssm::error::BuildError;
use aws_sdk_ssm::types::{ParameterStringFilter, ParameterType, ResourceTypeForTagging, Tag};
use trueup_contract::tags::TagEdit;
use trueup_contract::{CloudError, Tags};
use trueup_kinds::secrets::store::{MARKER_ENDING, marker_name, store_marked_by};

use crate::Cloud;
use crate::cloud::Lazy;
use crate::sdk::{Called, Expected};

const PARAMETER: ResourceTypeForTagging = ResourceTypeForTagging::Parameter;

pub struct Markers {
    client: Lazy<Client>,
}

impl Markers {
    pub fn new(cloud: &Cloud) -> Self {
        Self { client: cloud.client(Client::new) }
    }

    /// The tags of a store's marker, if it has one.
    pub async fn tags(&self, store: &str) -> Result<Option<Tags>, CloudError> {
        let call =
            self.client.list_tags_for_resource().resource_type(PARAMETER).resource_id(marker_name(store));
        let reply = call.send().await.called("ListTagsForResource").unless(&["InvalidResourceId"])?;
        Ok(reply.map(|reply| reply.tag_list.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect()))
    }

    /// The names of all stores that have a marker.
    pub async fn stores(&self) -> Result<Vec<String>, CloudError> {
        let filter = ParameterStringFilter::builder().key("Name").option("Contains").values(MARKER_ENDING);
        let call = self.client.describe_parameters().parameter_filters(filter.build().map_err(unbuildable)?);
        let pages =
            call.max_results(50).into_paginator().send().try_collect().await.called("DescribeParameters")?;
        let parameters = pages.iter().flat_map(|page| page.parameters());
        Ok(parameters.filter_map(|parameter| store_marked_by(parameter.name()?)).map(str::to_owned).collect())
    }

    pub async fn create(&self, store: &str, tags: Tags) -> Result<(), CloudError> {
        let call = (self.client.put_parameter().name(marker_name(store)))
            .r#type(ParameterType::String)
            .value(store)
            .description("Marks a trueup secret store. Its tags name the owner.")
            .set_tags(Some(tag_list(tags)?));
        match call.send().await.called("PutParameter") {
            // The next read tells whether it is ours, from a try whose reply was lost.
            Err(failure) if failure.code == "ParameterAlreadyExists" => {
                Err(CloudError::not_yet(failure.error.to_string()))
            }
            other => Ok(other.map(drop)?),
        }
    }

    pub async fn tag(&self, store: &str, edit: TagEdit) -> Result<(), CloudError> {
        let name = marker_name(store);
        let done = match edit {
            TagEdit::Set(tags) => {
                let call = self.client.add_tags_to_resource().resource_type(PARAMETER).resource_id(name);
                call.set_tags(Some(tag_list(tags)?)).send().await.called("AddTagsToResource").map(drop)
            }
            TagEdit::Remove(keys) => {
                let call = self.client.remove_tags_from_resource().resource_type(PARAMETER).resource_id(name);
                call.set_tag_keys(Some(keys)).send().await.called("RemoveTagsFromResource").map(drop)
            }
        };
        let vanished =
            || CloudError::not_yet(format!("parameter {} has just been deleted", marker_name(store)));
        done.unless(&["InvalidResourceId"])?.ok_or_else(vanished)
    }

    pub async fn delete(&self, store: &str) -> Result<(), CloudError> {
        let call = self.client.delete_parameter().name(marker_name(store));
        call.send().await.called("DeleteParameter").unless(&["ParameterNotFound"])?;
        Ok(())
    }
}

fn tag_list(tags: Tags) -> Result<Vec<Tag>, CloudError> {
    tags.into_iter()
        .map(|(key, value)| Tag::builder().key(key).value(value).build().map_err(unbuildable))
        .collect()
}

fn unbuildable(error: BuildError) -> CloudError {
    CloudError::Refused(error.to_string())
}
