//! Checks the rules of `docs/architecture.md` on what a module may import. They hold for unit tests too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, Macro, UseTree};

use crate::rig::files_under;

/// A folder may import from its own row and from the rows above it.
const LAYERS: [&[&str]; 8] = [
    &["text", "files", "net"],
    &["domain"],
    &["datasets", "store", "model"],
    &["env"],
    &["agent", "eval"],
    &["run"],
    &["tools"],
    &["cli"],
];

/// A module's path without `crate`, such as `["env", "browser"]`.
type ModulePath = Vec<String>;

/// The paths that one file names.
#[derive(Default)]
struct Imports {
    /// The module that is being read. It is deeper than the file's own inside `mod tests { .. }`.
    current: ModulePath,
    /// Each is a path from the crate's root. One that starts with another crate's name matches no module.
    paths: Vec<ModulePath>,
    /// The names that the file's own `use` items bring in, through which other files may reach them.
    bindings: BTreeMap<String, ModulePath>,
    depth_of_file: usize,
}

impl Imports {
    fn of(module: &ModulePath, source: &str) -> Self {
        let mut imports = Self { current: module.clone(), depth_of_file: module.len(), ..Self::default() };
        imports.visit_file(&syn::parse_file(source).unwrap());
        imports
    }

    fn absolute(&self, segments: &[String]) -> ModulePath {
        let mut path = self.current.clone();
        for segment in segments {
            match segment.as_str() {
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                "self" => {}
                name => path.push(name.to_owned()),
            }
        }
        path
    }

    fn add_use(&mut self, mut prefix: Vec<String>, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.add_use(prefix, &path.tree);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|item| self.add_use(prefix.clone(), item)),
            UseTree::Glob(_) => return self.paths.push(self.absolute(&prefix)),
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        prefix.push(name.to_string());
        let path = self.absolute(&prefix);
        if self.current.len() == self.depth_of_file {
            self.bindings.insert(alias.to_string(), path.clone());
        }
        self.paths.push(path);
    }
}

impl Visit<'_> for Imports {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Vec::new(), &item.tree);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        self.current.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        self.current.pop();
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Vec<String> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if segments.len() > 1 && ["crate", "super"].contains(&segments[0].as_str()) {
            self.paths.push(self.absolute(&segments));
        }
        visit::visit_path(self, path);
    }

    /// A macro's arguments are only tokens, so its paths are found in their text.
    fn visit_macro(&mut self, call: &Macro) {
        let tokens = call.tokens.to_string();
        if !tokens.contains("crate ::") && !tokens.contains("super ::") {
            return;
        }
        for found in Regex::new(r"\b(crate|super)( :: \w+)+").unwrap().find_iter(&tokens) {
            let segments: Vec<String> = found.as_str().split(" :: ").map(str::to_owned).collect();
            self.paths.push(self.absolute(&segments));
        }
    }
}

/// Every file of a crate, by its module's path.
struct Modules(BTreeMap<ModulePath, Imports>);

impl Modules {
    fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let read = |(file, source): (&str, &str)| {
            let name = file.trim_end_matches(".rs").trim_end_matches("/mod");
            let module: ModulePath = name.split('/').map(str::to_owned).collect();
            let imports = Imports::of(&module, source);
            (module, imports)
        };
        Self(files.into_iter().map(read).collect())
    }

    /// The file that defines what a path names. It follows re-exports, which could otherwise hide a cycle.
    fn definition(&self, path: &[String]) -> ModulePath {
        let length = (0..=path.len()).rev().find(|length| self.0.contains_key(&path[..*length])).unwrap_or(0);
        let (module, rest) = path.split_at(length);
        let re_export = rest.first().and_then(|name| self.0.get(module)?.bindings.get(name));
        match re_export.filter(|target| !target.starts_with(&path[..path.len().min(length + 1)])) {
            Some(target) => self.definition(&[target, &rest[1..]].concat()),
            None => module.to_vec(),
        }
    }

    /// Each pair of sibling modules of which the first imports from the second, directly or in its children.
    fn sibling_imports(&self) -> BTreeSet<(ModulePath, ModulePath)> {
        let mut pairs = BTreeSet::new();
        for (from, imports) in &self.0 {
            for to in imports.paths.iter().map(|path| self.definition(path)) {
                if let Some(split) = from.iter().zip(&to).position(|(one, other)| one != other) {
                    pairs.insert((from[..=split].to_vec(), to[..=split].to_vec()));
                }
            }
        }
        pairs
    }

    fn violations(&self) -> Vec<String> {
        let pairs = self.sibling_imports();
        let layer = |module: &ModulePath| LAYERS.iter().position(|row| row.contains(&module[0].as_str())).unwrap();
        let mut violations = Vec::new();
        for (from, to) in &pairs {
            let import = format!("{} imports {}", from.join("::"), to.join("::"));
            if layer(to) > layer(from) {
                violations.push(format!("{import}, which is in a later layer"));
            } else if reaches(&pairs, to, from) {
                violations.push(format!("{import}, which is part of a cycle"));
            }
        }
        violations
    }
}

fn reaches(pairs: &BTreeSet<(ModulePath, ModulePath)>, start: &ModulePath, goal: &ModulePath) -> bool {
    let mut seen = BTreeSet::from([start]);
    let mut waiting = vec![start];
    while let Some(module) = waiting.pop() {
        let imported = pairs.iter().filter(|(from, _)| from == module).map(|(_, to)| to);
        waiting.extend(imported.filter(|to| seen.insert(to)));
    }
    seen.contains(goal)
}

/// Each Rust file under `src/`, by its path from there, apart from the two crate roots.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for path in files_under(&root) {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        if name.ends_with(".rs") && !["lib.rs", "main.rs"].contains(&name.as_str()) {
            sources.push((name, std::fs::read_to_string(&path).unwrap()));
        }
    }
    sources
}

#[test]
fn modules_import_only_from_their_own_or_earlier_layers_and_form_no_cycle() {
    let sources = sources();
    let folders: BTreeSet<&str> = sources.iter().map(|(name, _)| name.split('/').next().unwrap()).collect();
    assert_eq!(folders, LAYERS.concat().into_iter().collect(), "src/ must hold the layers' folders and nothing else");
    let violations = Modules::new(sources.iter().map(|(name, source)| (name.as_str(), source.as_str()))).violations();
    assert!(violations.is_empty(), "\n{}", violations.join("\n"));
}

#[test]
fn only_the_command_line_knows_clap_or_reads_environment_variables() {
    let forbidden = Regex::new(r"\bclap::|\benv::(var|vars|var_os|vars_os|args|args_os)\(").unwrap();
    for (name, source) in sources().iter().filter(|(name, _)| !name.starts_with("cli/")) {
        let mut code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        assert_eq!(code.find(|line| forbidden.is_match(line)), None, "in src/{name}");
    }
}

#[test]
fn the_check_finds_imports_however_they_are_written() {
    let violations = |source| {
        let files = [
            ("env/mod.rs", "mod a; mod b; pub use b::B;"),
            ("env/a.rs", source),
            ("env/b.rs", "use super::a::A; pub struct B;"),
            ("run/mod.rs", "pub fn go() {}"),
        ];
        Modules::new(files).violations()
    };
    assert_eq!(violations("use std::fs; use super::*; pub struct A;"), [""; 0]);
    for upward in [
        "use crate::{run::go};",
        "fn f() { crate::run::go() }",
        "fn f() { vec![crate::run::go()]; }",
        "mod tests { use super::super::super::run; }",
    ] {
        assert_eq!(violations(upward), ["env imports run, which is in a later layer"], "{upward}");
    }
    let cycle = ["env::a imports env::b, which is part of a cycle", "env::b imports env::a, which is part of a cycle"];
    for circular in ["use super::b::B;", "use super::B;", "use crate::env::B as Other;"] {
        assert_eq!(violations(circular), cycle, "{circular}");
    }
}
