//! Tags, as each of the three services takes them.

use aws_sdk_ec2::types::{ResourceType, Tag, TagSpecification};
use trueup_contract::tags::TagEdit;
use trueup_contract::{CloudError, Tags};
use trueup_kinds::network::Class;

use super::Networks;
use crate::sdk::{Called, Failure};

pub fn for_ec2(tags: &Tags) -> Option<Vec<Tag>> {
    Some(tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
}

pub fn at_creation(resource_type: ResourceType, tags: &Tags) -> TagSpecification {
    TagSpecification::builder().resource_type(resource_type).set_tags(for_ec2(tags)).build()
}

pub fn for_iam(tags: &Tags) -> Result<Option<Vec<aws_sdk_iam::types::Tag>>, CloudError> {
    let built =
        tags.iter().map(|(key, value)| aws_sdk_iam::types::Tag::builder().key(key).value(value).build());
    built.collect::<Result<_, _>>().map(Some).map_err(|error| CloudError::Refused(error.to_string()))
}

pub fn for_group(group: &str, tags: &Tags) -> Option<Vec<aws_sdk_autoscaling::types::Tag>> {
    Some(
        tags.iter()
            .map(|(key, value)| group_tag(group, key).value(value).propagate_at_launch(true).build())
            .collect(),
    )
}

fn group_tag(group: &str, key: &str) -> aws_sdk_autoscaling::types::builders::TagBuilder {
    aws_sdk_autoscaling::types::Tag::builder().resource_type("auto-scaling-group").resource_id(group).key(key)
}

impl Networks {
    pub(super) async fn tag(&self, class: Class, id: &str, edit: TagEdit) -> Result<(), Failure> {
        match (class, edit) {
            (Class::Role, TagEdit::Set(tags)) => {
                self.iam.tag_role().role_name(id).set_tags(for_iam(&tags)?).send().await.called("TagRole")?;
            }
            (Class::Role, TagEdit::Remove(keys)) => {
                self.iam
                    .untag_role()
                    .role_name(id)
                    .set_tag_keys(Some(keys))
                    .send()
                    .await
                    .called("UntagRole")?;
            }
            (Class::InstanceProfile, TagEdit::Set(tags)) => {
                let call =
                    self.iam.tag_instance_profile().instance_profile_name(id).set_tags(for_iam(&tags)?);
                call.send().await.called("TagInstanceProfile")?;
            }
            (Class::InstanceProfile, TagEdit::Remove(keys)) => {
                let call =
                    self.iam.untag_instance_profile().instance_profile_name(id).set_tag_keys(Some(keys));
                call.send().await.called("UntagInstanceProfile")?;
            }
            (Class::Group, TagEdit::Set(tags)) => {
                let call = self.scaling.create_or_update_tags().set_tags(for_group(id, &tags));
                call.send().await.called("CreateOrUpdateTags")?;
            }
            (Class::Group, TagEdit::Remove(keys)) => {
                let tags = keys.iter().map(|key| group_tag(id, key).build()).collect();
                self.scaling.delete_tags().set_tags(Some(tags)).send().await.called("DeleteTags")?;
            }
            (_, TagEdit::Set(tags)) => {
                self.ec2
                    .create_tags()
                    .resources(id)
                    .set_tags(for_ec2(&tags))
                    .send()
                    .await
                    .called("CreateTags")?;
            }
            (_, TagEdit::Remove(keys)) => {
                let tags = keys.into_iter().map(|key| Tag::builder().key(key).build()).collect();
                self.ec2
                    .delete_tags()
                    .resources(id)
                    .set_tags(Some(tags))
                    .send()
                    .await
                    .called("DeleteTags")?;
            }
        }
        Ok(())
    }
}
