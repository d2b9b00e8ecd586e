//! Looks into an XML element, whatever namespaces the file uses.

use roxmltree::Node;

pub fn children<'a, 'input>(parent: Node<'a, 'input>, names: &[&str]) -> Vec<Node<'a, 'input>> {
    parent.children().filter(|child| names.contains(&child.tag_name().name())).collect()
}

/// Finds an attribute in any namespace.
pub fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

pub fn number(node: Node, name: &str) -> Option<usize> {
    Some(attribute(node, name)?.parse::<u32>().ok()? as usize)
}
