//! Reads the parts of fck-nat that are not in the VPC. They are found by their shared name.

use aws_sdk_autoscaling::types::{AutoScalingGroup, ScalingActivityStatusCode};
use futures::future::try_join_all;
use futures::{FutureExt, try_join};
use trueup_contract::{CloudError, Tags};
use trueup_kinds::network::live::{Detail, Group, Role, State, Thing};
use trueup_kinds::network::{Class, Scope};

use super::observe::{Things, filter, in_nat_groups};
use super::{Networks, POLICY_NAME};
use crate::sdk::{Called, Expected};

const NO_SUCH_ENTITY: &[&str] = &["NoSuchEntity"];

impl Networks {
    pub(super) async fn fck_nat_parts(&self, scope: &Scope) -> Things {
        let names = &scope.nat_names;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let mut reads = vec![
            self.launch_templates(names).boxed(),
            self.groups(names).boxed(),
            self.describe(Class::Instance, vec![in_nat_groups(names)]),
        ];
        reads.extend(names.iter().flat_map(|name| {
            [self.role(name, scope.doomed_roles.contains(name)).boxed(), self.instance_profile(name).boxed()]
        }));
        if scope.adopting {
            reads.push(self.describe(Class::Address, vec![in_nat_groups(names)]));
        }
        Ok(try_join_all(reads).await?.concat())
    }

    async fn launch_templates(&self, names: &[String]) -> Things {
        let named = filter("launch-template-name", names.iter().map(String::as_str));
        let templates = self.describe(Class::LaunchTemplate, vec![named]).await?;
        let completed =
            try_join_all(templates.into_iter().map(|template| self.with_versions(template))).await?;
        Ok(completed.into_iter().flatten().collect())
    }

    async fn with_versions(&self, mut template: Thing) -> Result<Option<Thing>, CloudError> {
        let call = self.ec2.describe_launch_template_versions().launch_template_id(&template.id);
        let listed =
            call.into_paginator().items().send().try_collect().await.called("DescribeLaunchTemplateVersions");
        let Some(listed) = listed.unless(&["InvalidLaunchTemplateId.NotFound"])? else { return Ok(None) };
        if let Detail::LaunchTemplate { versions, .. } = &mut template.detail {
            versions.extend(listed.into_iter().filter_map(|version| {
                Some((version.version_number?, version.version_description.unwrap_or_default()))
            }));
        }
        Ok(Some(template))
    }

    async fn groups(&self, names: &[String]) -> Things {
        let call =
            self.scaling.describe_auto_scaling_groups().set_auto_scaling_group_names(Some(names.to_vec()));
        let groups =
            call.into_paginator().items().send().try_collect().await.called("DescribeAutoScalingGroups")?;
        try_join_all(groups.into_iter().map(|group| self.group(group))).await
    }

    async fn group(&self, group: AutoScalingGroup) -> Result<Thing, CloudError> {
        let name = group.auto_scaling_group_name().unwrap_or_default();
        let is_leaving = group.status().is_some_and(|status| status.contains("Delete"));
        let is_idle = group.instances().is_empty() && !is_leaving;
        let template = group.launch_template();
        let detail = Detail::Group(Group {
            size: [group.min_size, group.desired_capacity, group.max_size].map(Option::unwrap_or_default),
            subnets: group.vpc_zone_identifier().unwrap_or_default().to_owned(),
            template: template.and_then(|template| template.launch_template_id.clone()).unwrap_or_default(),
            version: template.and_then(|template| template.version.clone()).unwrap_or_default(),
            launch_failure: if is_idle { self.launch_failure(name).await? } else { None },
        });
        let tags = group
            .tags()
            .iter()
            .filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default())));
        let state = if is_leaving { State::Leaving } else { State::Up };
        Ok(Thing { id: name.to_owned(), tags: tags.collect(), state, detail })
    }

    async fn launch_failure(&self, group: &str) -> Result<Option<String>, CloudError> {
        let call = self.scaling.describe_scaling_activities().auto_scaling_group_name(group).max_records(1);
        let reply = call.send().await.called("DescribeScalingActivities").unless(&["ValidationError"])?;
        let latest = reply.and_then(|reply| reply.activities?.into_iter().next());
        let failed =
            latest.filter(|activity| activity.status_code == Some(ScalingActivityStatusCode::Failed));
        Ok(failed.and_then(|activity| activity.status_message))
    }

    async fn role(&self, name: &str, lists_policies: bool) -> Things {
        let reply =
            self.iam.get_role().role_name(name).send().await.called("GetRole").unless(NO_SUCH_ENTITY)?;
        let Some(role) = reply.and_then(|reply| reply.role) else { return Ok(Vec::new()) };
        let inline = async {
            let call = self.iam.get_role_policy().role_name(name).policy_name(POLICY_NAME);
            call.send().await.called("GetRolePolicy").unless(NO_SUCH_ENTITY)
        };
        let attached = async {
            let pages = self.iam.list_attached_role_policies().role_name(name).into_paginator();
            pages.items().send().try_collect().await.called("ListAttachedRolePolicies").unless(NO_SUCH_ENTITY)
        };
        let names = async {
            if !lists_policies {
                return Ok(None);
            }
            let pages = self.iam.list_role_policies().role_name(name).into_paginator();
            pages.items().send().try_collect().await.called("ListRolePolicies").unless(NO_SUCH_ENTITY)
        };
        let (inline, attached, names) = try_join!(inline, attached, names)?;
        let detail = Detail::Role(Role {
            arn: role.arn.clone(),
            policy: inline
                .map(|reply| serde_json::from_str(&unescape(&reply.policy_document)).unwrap_or_default()),
            inline_policies: names.unwrap_or_default(),
            attached_policies: attached
                .into_iter()
                .flatten()
                .filter_map(|policy| policy.policy_arn)
                .collect(),
        });
        Ok(vec![Thing { id: name.to_owned(), tags: iam_tags(role.tags()), state: State::Up, detail }])
    }

    async fn instance_profile(&self, name: &str) -> Things {
        let reply = self.iam.get_instance_profile().instance_profile_name(name).send().await;
        let reply = reply.called("GetInstanceProfile").unless(NO_SUCH_ENTITY)?;
        let Some(profile) = reply.and_then(|reply| reply.instance_profile) else { return Ok(Vec::new()) };
        let roles = profile.roles().iter().map(|role| role.role_name.clone()).collect();
        let detail = Detail::InstanceProfile { roles };
        Ok(vec![Thing { id: name.to_owned(), tags: iam_tags(profile.tags()), state: State::Up, detail }])
    }
}

fn iam_tags(tags: &[aws_sdk_iam::types::Tag]) -> Tags {
    tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect()
}

/// IAM returns policies percent-encoded. Ours hold no `+`, `=` or `&`, so a form decoder will do.
fn unescape(document: &str) -> String {
    form_urlencoded::parse(document.as_bytes()).map(|(text, _)| text).collect()
}
