//! From YAML or JSON text to a tree, with `!Ref` and its like in their long forms.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use super::decode::MAX_BYTES;
use super::tree::{Content, Node};
use super::{Finding, json};

pub const MAX_DEPTH: usize = 64;

type Events<'a> = Box<dyn Iterator<Item = Result<(Event<'a>, usize), Finding>> + 'a>;

/// Gives the tree, and warnings.
pub fn parse(text: &str) -> Result<(Node, Vec<Finding>), Finding> {
    let events: Events = if text.trim_start().starts_with('{') {
        Box::new(json::events(text)?.into_iter().map(Ok))
    } else {
        Box::new(Parser::new_from_str(text).map(|event| {
            event.map(|(event, span)| (event, span.start.line())).map_err(|error| malformed(text, &error))
        }))
    };
    let mut builder = Builder { events, anchors: BTreeMap::new(), copied_bytes: 0, warnings: Vec::new() };
    let mut root = None;
    while let Some(document) = builder.node(0)? {
        if document.content == Content::Null {
            continue;
        }
        let line = document.line;
        if root.replace(document).is_some() {
            return Err(Finding::error(line, "a template is one YAML document; remove the --- above"));
        }
    }
    let root = root.ok_or_else(|| Finding::error(1, "the file is empty; a template needs Resources"))?;
    Ok((root, builder.warnings))
}

/// The parser often stops a line or two after the slip, so the usual ones are looked for first.
fn malformed(text: &str, error: &ScanError) -> Finding {
    let stopped_at = error.marker().line();
    let slip = |(index, line): (usize, &str)| {
        let indentation = &line[..line.len() - line.trim_start().len()];
        let cause = if line.starts_with("```") {
            "this is a Markdown fence; remove it"
        } else if line.starts_with("//") || line.starts_with("/*") {
            "neither JSON nor YAML has such comments; remove this one"
        } else if indentation.contains('\u{a0}') || line.contains(":\u{a0}") {
            "this line has a non-breaking space; use an ordinary one"
        } else if indentation.contains('\t') && index + 1 == stopped_at {
            "YAML cannot be indented with tabs; use spaces"
        } else {
            return None;
        };
        Some(Finding::error(index + 1, cause))
    };
    if error.info().contains("recursion limit") {
        return too_deep(stopped_at);
    }
    let slip = text.lines().enumerate().take(stopped_at).find_map(slip);
    slip.unwrap_or_else(|| Finding::error(stopped_at, format!("the YAML is malformed: {}", error.info())))
}

fn too_deep(line: usize) -> Finding {
    Finding::error(line, format!("the template is nested more than {MAX_DEPTH} levels deep"))
}

struct Builder<'a> {
    events: Events<'a>,
    anchors: BTreeMap<usize, Node>,
    /// What anchors and aliases have added to the template.
    copied_bytes: usize,
    warnings: Vec<Finding>,
}

impl Builder<'_> {
    /// The next value, or `None` at the end of the enclosing list, map or file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Finding> {
        while let Some((event, line)) = self.events.next().transpose()? {
            if depth > MAX_DEPTH {
                return Err(too_deep(line));
            }
            let (content, anchor, tag) = match event {
                Event::Scalar(text, style, anchor, tag) => {
                    let is_text = style != ScalarStyle::Plain || tag.as_ref().is_some_and(|tag| is_text(tag));
                    (if is_text { Content::Text(text.into_owned()) } else { plain(&text) }, anchor, tag)
                }
                Event::SequenceStart(anchor, tag) => {
                    let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                    (Content::List(items.collect::<Result<_, _>>()?), anchor, tag)
                }
                Event::MappingStart(anchor, tag) => (self.map(depth + 1)?, anchor, tag),
                Event::Alias(anchor) => return self.alias(anchor, line, depth).map(Some),
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => break,
                _ => continue,
            };
            let node = in_long_form(Node::new(line, content), tag.as_deref());
            if anchor != 0 {
                self.count_copy(node.size(), line)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn map(&mut self, depth: usize) -> Result<Content, Finding> {
        let (mut entries, mut inherited) = (BTreeMap::new(), BTreeMap::new());
        while let Some(Node { line, content }) = self.node(depth)? {
            let key = match content {
                Content::Text(key) => key,
                Content::Null => "null".to_owned(),
                _ => return Err(Finding::error(line, "a key must be text; put {{ }} and [ ] in quotes")),
            };
            let value = Node::new(line, self.node(depth)?.map_or(Content::Null, |value| value.content));
            if key == "<<" {
                let sources = value.list().unwrap_or(std::slice::from_ref(&value));
                inherited.extend(sources.iter().rev().filter_map(Node::map).flat_map(BTreeMap::clone));
            } else if let Some(earlier) = entries.insert(key.clone(), value) {
                let message =
                    format!("{key} is also on line {}, and only this one counts; remove one", earlier.line);
                self.warnings.push(Finding::warning(line, message));
            }
        }
        inherited.extend(entries);
        Ok(Content::Map(inherited))
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Node, Finding> {
        const ADVICE: &str = "CloudFormation refuses YAML aliases; deploy with sam, which expands them";
        let node = self.anchors.get(&anchor).cloned();
        let node = node.ok_or_else(|| Finding::error(line, "this alias is inside its own anchor"))?;
        self.count_copy(node.size(), line)?;
        if depth + node.depth() > MAX_DEPTH {
            return Err(too_deep(line));
        }
        if self.warnings.iter().all(|warning| warning.message != ADVICE) {
            self.warnings.push(Finding::warning(line, ADVICE));
        }
        Ok(node)
    }

    fn count_copy(&mut self, bytes: usize, line: usize) -> Result<(), Finding> {
        self.copied_bytes += bytes;
        if self.copied_bytes > MAX_BYTES {
            return Err(Finding::error(line, "the aliases expand to over 1 MB, CloudFormation's limit"));
        }
        Ok(())
    }
}

fn is_text(tag: &Tag) -> bool {
    !tag.is_yaml_core_schema() || tag.suffix == "str"
}

/// CloudFormation reads YAML 1.1, in which `yes` and `off` are booleans.
fn plain(text: &str) -> Content {
    Content::Text(match text {
        "" | "~" | "null" | "Null" | "NULL" => return Content::Null,
        "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => "true".to_owned(),
        "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => "false".to_owned(),
        _ => text.to_owned(),
    })
}

fn in_long_form(node: Node, tag: Option<&Tag>) -> Node {
    let function = match tag.filter(|tag| tag.handle == "!").map(|tag| tag.suffix.as_str()) {
        None | Some("") => return node,
        Some(name @ ("Ref" | "Condition")) => name.to_owned(),
        Some(name) => format!("Fn::{name}"),
    };
    Node::new(node.line, Content::Map([(function, node)].into()))
}
