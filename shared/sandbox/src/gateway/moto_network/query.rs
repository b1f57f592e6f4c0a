//! The gateway's own calls to moto, and just enough XML to read the replies.

use std::collections::BTreeMap;

use anyhow::Result;
use trueup_models::Request;

use super::super::upstream::{Upstream, own_request};

pub type Parameters = BTreeMap<String, String>;

pub struct Moto<'a> {
    pub upstream: &'a Upstream<'a>,
    /// The request being corrected. Its signature says which region is meant.
    pub caller: &'a Request,
}

impl Moto<'_> {
    /// A refusal is not an error here: a correction that finds nothing to correct is done.
    pub async fn call(&self, service: &str, action: &str, input: &[(&str, &str)]) -> Result<String> {
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("Action", action)
            .extend_pairs(input)
            .finish();
        let mut request = own_request(service)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body.into_bytes())?;
        if let Some(signature) = self.caller.headers().get("authorization") {
            let signature =
                ["/ec2/", "/autoscaling/"].iter().fold(signature.to_str()?.to_owned(), |text, scope| {
                    text.replace(scope, &format!("/{service}/"))
                });
            request.headers_mut().insert("authorization", signature.parse()?);
        }
        Ok(String::from_utf8_lossy(self.upstream.send(&request).await?.body()).into_owned())
    }

    pub async fn ec2(&self, action: &str, input: &[(&str, &str)]) -> Result<String> {
        self.call("ec2", action, input).await
    }

    pub async fn describe(&self, action: &str, filter: &str, value: &str) -> Result<String> {
        self.ec2(action, &[("Filter.1.Name", filter), ("Filter.1.Value.1", value)]).await
    }

    /// Deletes an interface whose owner is gone, and frees its address.
    pub async fn remove_interface(&self, id: &str) -> Result<()> {
        let address = self.describe("DescribeAddresses", "network-interface-id", id).await?;
        if let Some(association) = text(&address, "associationId") {
            self.ec2("DisassociateAddress", &[("AssociationId", association)]).await?;
        }
        self.ec2("DeleteNetworkInterface", &[("NetworkInterfaceId", id)]).await.map(drop)
    }
}

pub fn parameters(body: &str) -> Parameters {
    form_urlencoded::parse(body.as_bytes()).into_owned().collect()
}

/// The content of the first element of this name, at any depth.
pub fn text<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    rest.split_once(&format!("</{name}>")).map(|(content, _)| content)
}

/// The content of each child of the first element of this name.
pub fn items<'a>(xml: &'a str, list: &str) -> Vec<&'a str> {
    let content = text(xml, list).unwrap_or_default();
    let (mut items, mut depth, mut start) = (Vec::new(), 0, 0);
    for (at, _) in content.match_indices('<') {
        let Some((tag, _)) = content[at..].split_once('>') else { break };
        if tag.starts_with("</") {
            depth -= 1;
            items.extend((depth == 0).then(|| &content[start..at]));
        } else if !tag.ends_with('/') {
            start = if depth == 0 { at + tag.len() + 1 } else { start };
            depth += 1;
        }
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_items_stay_inside_their_parent() {
        let xml = "<r><set><item><tags><item>a</item></tags><none/></item><item>b</item></set></r>";
        assert_eq!(items(xml, "set"), ["<tags><item>a</item></tags><none/>", "b"]);
    }
}
