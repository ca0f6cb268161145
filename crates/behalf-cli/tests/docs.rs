//! The README and the guides, followed as a reader would, each in a scratch folder of its own.
//!
//! | Block | What is done with it |
//! |---|---|
//! | `sh` | It is run. A line may end in `# exits with N`. |
//! | `console` | Each `$` line is run, and must print what follows it. With a `…` line, it may print more. |
//! | `json` | It is given to whatever reads that sort of file. |
//! | `rust` | It must be among the doctests of `xtask/evidence/src/guides.rs`. |
//! | `text` | Nothing. |
#![cfg(test)]
#![cfg(unix)]

mod common;

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use behalf_testkit::{MockProvider, browse, column};
use common::{Desk, feed};
use serde_json::{Value, json};

const BEHALF: &str = env!("CARGO_BIN_EXE_behalf");
const LOGIN: &str = "--issuer https://login.example.com";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

struct Page {
    /// Its path in the repository.
    name: String,
    /// Its lines outside the blocks.
    prose: String,
    /// Each block's language and text.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn all() -> Vec<Self> {
        let guides = fs::read_dir(root().join("docs")).unwrap().map(|it| it.unwrap().file_name());
        let guides = guides.map(|name| format!("docs/{}", name.display()));
        let names = guides.filter(|name| name.ends_with(".md")).chain(["README.md".into()]);
        names.map(|name| Self::read(&name)).collect()
    }

    fn read(name: &str) -> Self {
        let text = fs::read_to_string(root().join(name)).unwrap();
        let (mut lines, mut prose, mut blocks) = (text.lines(), String::new(), Vec::new());
        while let Some(line) = lines.next() {
            if let Some(language) = line.strip_prefix("```") {
                let block = lines.by_ref().take_while(|line| *line != "```");
                blocks.push((language.into(), block.flat_map(|line| [line, "\n"]).collect()));
            } else {
                let code = ["```", "~~~"].iter().any(|it| line.trim_start().starts_with(it))
                    || line.starts_with("    ");
                assert!(!code, "{name}: put this in a ``` block at the margin: {line}");
                prose.extend([line, "\n"]);
            }
        }
        Self { name: name.into(), prose, blocks }
    }

    fn says(&self, words: &str) -> bool {
        self.prose.replace('\n', " ").contains(words)
    }

    fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |(own, _)| own == language).map(|(_, text)| text.as_str())
    }

    fn code_spans(&self) -> impl Iterator<Item = &str> {
        self.prose.split('`').skip(1).step_by(2)
    }

    /// Each link's file, as a path in the repository, and its anchor.
    fn links(&self) -> Vec<(String, Option<&str>)> {
        let outside_code = self.prose.split('`').step_by(2);
        let targets = outside_code.flat_map(|text| text.split("](").skip(1));
        let targets = targets.map(|rest| rest.split_once(')').unwrap().0);
        targets.filter(|it| !it.contains("://")).map(|target| self.resolve(target)).collect()
    }

    fn resolve<'a>(&self, target: &'a str) -> (String, Option<&'a str>) {
        let (file, anchor) = target.split_once('#').map_or((target, None), |(f, a)| (f, Some(a)));
        let beside = Path::new(&self.name).with_file_name(file).display().to_string();
        (if file.is_empty() { self.name.clone() } else { beside }, anchor)
    }

    /// Its headings, as GitHub spells them in a link.
    fn anchors(&self) -> impl Iterator<Item = String> {
        self.prose.lines().filter(|line| line.starts_with('#')).map(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
        })
    }

    /// Its `sh` and `console` blocks as one script, and what `shown.N` must then hold.
    fn script(&self) -> (String, Vec<Vec<&str>>) {
        let (mut script, mut shown) = (String::new(), Vec::<Vec<&str>>::new());
        for (language, block) in &self.blocks {
            for line in block.lines() {
                match (language.as_str(), line.strip_prefix("$ ")) {
                    ("sh", _) => script += &shell_line(line),
                    ("console", Some(line)) => {
                        script +=
                            &format!("{{\n{}}} > shown.{} 2>&1\n", shell_line(line), shown.len());
                        shown.push(Vec::new());
                    }
                    ("console", None) => shown.last_mut().unwrap().push(line),
                    _ => {}
                }
            }
        }
        (script, shown)
    }
}

/// Only what cargo itself would do is passed over, since this test is running under it.
fn shell_line(line: &str) -> String {
    if let Some(arguments) = line.strip_prefix("cargo run --release -- ") {
        format!("behalf {arguments}\n")
    } else if line.starts_with("cargo ") {
        String::new()
    } else if let Some((command, status)) = line.split_once("# exits with ") {
        format!("status=0; {command} || status=$?; test $status = {status}\n")
    } else {
        format!("{line}\n")
    }
}

/// A shell that knows only the desk, with `behalf` and the desk's `bin` first on its path.
fn shell(desk: &Desk, script: &str) -> Command {
    let ours = [Path::new(BEHALF).parent().unwrap().into(), desk.path("bin")];
    let system = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&system)));
    let folders =
        [("HOME", ""), ("TMPDIR", ""), ("BEHALF_HOME", "home"), ("CLAUDE_CONFIG_DIR", "claude")];
    let mut shell = Command::new("sh");
    shell.args(["-e", "-c", script]).current_dir(desk.path("")).env_clear();
    shell.env("PATH", path.unwrap()).envs(folders.map(|(name, it)| (name, desk.path(it))));
    shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    shell
}

/// Runs a page's commands, with what it says that they need.
fn follow(page: &Page) -> Desk {
    let (desk, name, (mut script, shown)) = (Desk::new(), &page.name, page.script());
    if page.says("the home that `behalf demo` makes") {
        desk.run(0, "demo --dir home");
    }
    if page.says("From `testdata/conformance`") {
        for file in fs::read_dir(root().join("testdata/conformance")).unwrap().map(Result::unwrap) {
            symlink(file.path(), desk.path("").join(file.file_name())).unwrap();
        }
    }
    let provider = script.contains(LOGIN).then(|| MockProvider::start().unwrap());
    if let Some(provider) = &provider {
        script = script.replace(LOGIN, &format!("--no-browser --issuer {}", provider.issuer()));
    }
    assert!(!script.contains("https://"), "{name} would use the network");

    // Echoing each line shows which one failed.
    desk.write("page.sh", script);
    let mut shell = shell(&desk, "sh -ev page.sh");
    let mut child = shell.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    let mut said = String::new();
    for line in BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap) {
        if provider.as_ref().is_some_and(|provider| line.starts_with(provider.issuer())) {
            browse(&line).unwrap();
        }
        said.extend([&line, "\n"]);
    }
    assert!(child.wait().unwrap().success(), "{name}:\n{said}");

    for (number, shown) in shown.iter().enumerate() {
        let printed = desk.read(&format!("shown.{number}"));
        let mut lines = printed.lines();
        let agrees = match shown.contains(&"…") {
            true => shown.iter().all(|line| *line == "…" || lines.any(|it| it == *line)),
            false => lines.eq(shown.iter().copied()),
        };
        assert!(agrees, "{name} shows\n{}\nin place of\n{printed}", shown.join("\n"));
    }
    desk
}

/// Gives a JSON block to its reader. `followed` is the desk where its page's commands ran.
fn read_json(name: &str, block: &str, followed: &Desk) {
    let value: Value = serde_json::from_str(block).unwrap_or_else(|it| panic!("{name}: {it}"));
    let (desk, has) = (Desk::new(), |member| value.get(member).is_some());
    desk.write("block.json", block);
    if has("rules") {
        let first = &value["rules"][0];
        let tool = first["pattern"].as_str().unwrap().replace('*', "x");
        desk.run(0, &format!("record --policy block.json --name {tool}"));
        assert_eq!(desk.checked().last().unwrap()["risk_class"], first["class"]);
    } else if has("type") {
        desk.run(0, "delegate --trigger schedule --descriptor daily --grant block.json");
        let grants = column(&followed.logged(), "/authority/chain/1/authorization_details/0");
        assert!(grants.as_array().unwrap().contains(&value), "{name}'s commands give {grants}");
    } else if has("hooks") {
        run_hooks(&desk, &value["hooks"]);
    } else if has("mcpServers") {
        run_server(&desk, value["mcpServers"].as_object().unwrap().values().next().unwrap());
    } else if ["emitters", "logs", "identity_providers", "token_issuers"].into_iter().any(has) {
        desk.run(0, "trust add block.json");
    } else {
        panic!("{name}: nothing here reads\n{block}");
    }
}

/// The settings must have the events that `hook install` writes, and record a call.
fn run_hooks(desk: &Desk, hooks: &Value) {
    desk.run(0, "hook install");
    let installed: Value = serde_json::from_str(&desk.read("claude/settings.json")).unwrap();
    let events = |hooks: &Value| BTreeSet::from_iter(hooks.as_object().unwrap().keys().cloned());
    assert_eq!(events(hooks), events(&installed["hooks"]));

    let call = ["PreToolUse", "PostToolUse"].map(String::from);
    for name in call.into_iter().chain(events(hooks)) {
        let event = json!({"hook_event_name": name, "session_id": "s", "agent_id": "a",
            "tool_use_id": "t", "tool_name": "Bash", "tool_input": {}, "tool_response": {}});
        let command = hooks[&name][0]["hooks"][0]["command"].as_str().unwrap();
        let output = feed(&mut shell(desk, command), event.to_string());
        assert!(output.status.success(), "{name}: {output:?}");
    }
    assert!(desk.checked().iter().any(|receipt| receipt["kind"] == "tool_call"));
}

/// Starts a server as an MCP client would, with a stand-in for `npx`, and calls a tool.
fn run_server(desk: &Desk, server: &Value) {
    let answer = r#"{"jsonrpc":"2.0","id":1,"result":{"content":[]}}"#;
    fs::create_dir(desk.path("bin")).unwrap();
    desk.write("bin/npx", format!("#!/bin/sh\nread -r request\necho '{answer}'\n"));
    fs::set_permissions(desk.path("bin/npx"), fs::Permissions::from_mode(0o755)).unwrap();

    let words = [&server["command"]].into_iter().chain(server["args"].as_array().unwrap());
    let command = shlex::try_join(words.map(|word| word.as_str().unwrap())).unwrap();
    let request =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "ls"}});
    let output = feed(&mut shell(desk, &command), format!("{request}\n"));
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), answer, "{output:?}");
    assert_eq!(desk.checked().last().unwrap()["operation"]["name"], "ls");
}

/// The subcommands that a command's help lists.
fn subcommands(help: &str) -> Vec<&str> {
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").collect()
}

/// A command's help, and its subcommands'.
fn help(desk: &Desk, command: &str) -> String {
    let own = desk.run(0, &format!("{command} --help"));
    let nested = subcommands(&own).into_iter().map(|it| help(desk, &format!("{command} {it}")));
    own.clone() + &String::from_iter(nested)
}

fn long_flags(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.starts_with("--") && !word.ends_with('-')).collect()
}

#[test]
fn every_block_does_what_its_page_says() {
    let doctests = fs::read_to_string(root().join("xtask/evidence/src/guides.rs")).unwrap();
    for page in Page::all() {
        let (desk, name) = (follow(&page), &page.name);
        for (language, block) in &page.blocks {
            match language.as_str() {
                "sh" | "console" | "text" => {}
                "json" => read_json(name, block, &desk),
                "rust" => {
                    assert!(doctests.contains(&format!("../{name}\"")), "{name} is no doctest")
                }
                _ => panic!("{name}: a block marked {language:?} is neither run nor text"),
            }
        }
    }
}

#[test]
fn every_link_resolves_and_the_readme_links_every_guide() {
    let readme = Page::read("README.md");
    for page in Page::all() {
        let name = &page.name;
        for (file, anchor) in page.links() {
            assert!(root().join(&file).exists(), "{name} links to {file}");
            if let Some(anchor) = anchor {
                let found = Page::read(&file).anchors().any(|it| it == anchor);
                assert!(found, "{name} links to {file}#{anchor}");
            }
        }
        let listed = readme.links().iter().any(|(file, _)| file == name);
        assert!(listed || *name == readme.name, "the README does not link to {name}");
    }
}

#[test]
fn the_reference_has_every_command_and_leads_to_each_of_its_flags() {
    let (desk, reference) = (Desk::new(), Page::read("docs/commands.md"));
    let rows = reference.prose.lines().take_while(|line| !line.starts_with("## "));
    let rows =
        rows.filter_map(|row| row.strip_prefix("| [`")?.split_once(')')?.0.split_once("`]("));
    let rows = Vec::from_iter(rows);
    let listed = Vec::from_iter(rows.iter().map(|(command, _)| *command));
    assert_eq!(listed, subcommands(&desk.run(0, "--help")));

    for (command, link) in rows {
        let help = help(&desk, command);
        let mut pages = vec![reference.resolve(link).0];
        if help.contains("--from <") {
            pages.extend(["docs/questions.md", "docs/verify.md"].map(String::from));
        }
        let text = pages
            .iter()
            .map(|name| Page::read(name))
            .map(|page| page.prose.clone() + &String::from_iter(page.blocks("sh")));
        let text = String::from_iter(text).replace("-o ", "--output ") + " --help";
        let missing = Vec::from_iter(&long_flags(&help) - &long_flags(&text));
        assert!(missing.is_empty(), "{pages:?} lack {command}'s {missing:?}");
    }
}

#[test]
fn a_command_in_a_sentence_or_a_table_exists_with_its_flags() {
    let desk = Desk::new();
    for page in Page::all() {
        for span in page.code_spans().filter_map(|span| span.strip_prefix("behalf ")) {
            let help = match span.split_whitespace().next().unwrap() {
                flag if flag.starts_with('-') => desk.run(0, "--help"),
                command => help(&desk, command),
            };
            assert!(long_flags(span).is_subset(&long_flags(&help)), "{}: {span}", page.name);
        }
    }
}
