//! Joins the files of `scripts/` into the scripts that are sent to the browser.
//!
//! The files are ES modules, so that they can be linted and type-checked. In the browser they share one scope.

use std::sync::LazyLock;

/// The name of the isolated world in which the scripts run. The page can neither see nor break them there.
pub const WORLD_NAME: &str = "gilnun";
/// The expression for the object that holds every exported function. It is undefined until [`INSTALL_SCRIPT`] has run.
pub const LIBRARY: &str = "globalThis[Symbol.for('gilnun')]";
/// This script runs in the isolated world as each document begins.
pub const EARLY_SCRIPT: &str =
    concat!(include_str!("scripts/external_links.js"), include_str!("scripts/timer_changes.js"));

const MODULES: &[&str] = &[
    include_str!("scripts/dom.js"),
    include_str!("scripts/code_editors.js"),
    include_str!("scripts/text.js"),
    include_str!("scripts/replaced_fields.js"),
    include_str!("scripts/labels.js"),
    include_str!("scripts/describe.js"),
    include_str!("scripts/hit_test.js"),
    include_str!("scripts/scroll.js"),
    include_str!("scripts/scene.js"),
    include_str!("scripts/canvas.js"),
    include_str!("scripts/progress.js"),
    include_str!("scripts/browser_ui.js"),
    include_str!("scripts/long_animations.js"),
    include_str!("scripts/slides.js"),
    include_str!("scripts/refresh.js"),
    include_str!("scripts/activity.js"),
    include_str!("scripts/catch_up.js"),
    include_str!("scripts/summary.js"),
    include_str!("scripts/controls.js"),
    include_str!("scripts/scan.js"),
    include_str!("scripts/fields.js"),
    include_str!("scripts/select.js"),
    include_str!("scripts/drawn_list.js"),
    include_str!("scripts/checkout.js"),
    include_str!("scripts/dropdown.js"),
    include_str!("scripts/virtual_lists.js"),
    include_str!("scripts/tables.js"),
    include_str!("scripts/markdown.js"),
    include_str!("scripts/glyphs.js"),
];

/// This script defines [`LIBRARY`] in a document that does not have it yet.
pub static INSTALL_SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let body = join_modules(MODULES);
    let exports: Vec<_> = MODULES.iter().flat_map(|module| module.lines()).filter_map(exported_function).collect();
    let exports = exports.join(", ");
    format!("void ({LIBRARY} ??= (() => {{ 'use strict';\n{body}\nreturn {{ {exports} }}; }})())")
});

/// This function runs in the page's own world, with the document as `this`.
pub static JQUERY_TARGETS: LazyLock<String> = LazyLock::new(|| {
    let module = join_modules(&[include_str!("delegation.js")]);
    format!("function () {{\n{module}\nreturn jQueryTargets.call(this);\n}}")
});

/// Joins modules into one script by dropping their `import` lines and `export` keywords.
///
/// Each import must therefore be on one line, and no two modules may declare the same name.
pub fn join_modules(modules: &[&str]) -> String {
    let lines = modules.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    let lines: Vec<_> = lines.map(|line| line.strip_prefix("export ").unwrap_or(line)).collect();
    lines.join("\n")
}

/// Returns the name in a line such as `export async function name(`.
fn exported_function(line: &str) -> Option<&str> {
    let (before_parameters, _) = line.strip_prefix("export ")?.split_once('(')?;
    before_parameters.rsplit(' ').next()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::text::pattern;

    /// A second function of one name would replace the first without an error.
    #[test]
    fn no_two_scripts_declare_the_same_name() {
        let script = join_modules(MODULES);
        let mut names = HashSet::new();
        for declaration in pattern(r"(?m)^(?:(?:async )?function\*?|const|let) (\w+)").captures_iter(&script) {
            assert!(names.insert(declaration[1].to_owned()), "{}", &declaration[1]);
        }
    }
}
