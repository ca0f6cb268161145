//! Adding the hook to a settings file, and taking it out.
#![cfg(test)]

use std::fs;
use std::path::{Path, PathBuf};

use behalf_hooks::{HookCommand, install, uninstall};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const PROGRAM: &str = "/opt/behalf";
const EVENTS: &str = "PreToolUse PostToolUse PostToolUseFailure PermissionRequest \
                      PermissionDenied SubagentStart SubagentStop Stop SessionEnd";
const LIVED_IN: &str = r#"{
  "z": [123456789012345678901234567890, 1.10, 1E3],
  "hooks": {
    "PreToolUse": [
      {
        "matcher": "Bash",
        "hooks": [{"type": "command", "command": "lint"}]
      }
    ],
    "Notification": []
  },
  "a" : "\u00e9 é \/"
}
"#;

fn command() -> HookCommand {
    HookCommand { program: PROGRAM.into(), ..HookCommand::default() }
}

fn file(text: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("settings.json");
    fs::write(&path, text).unwrap();
    (folder, path)
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

fn hooks(path: &Path) -> Value {
    serde_json::from_str::<Value>(&text(path)).unwrap()["hooks"].take()
}

fn group(commands: &[&str]) -> Value {
    let handlers = commands.iter().map(|it| json!({"type": "command", "command": it}));
    json!({"hooks": Value::from_iter(handlers)})
}

fn only(command: &str) -> Value {
    EVENTS.split(' ').map(|event| (event, json!([group(&[command])]))).collect()
}

#[test]
fn a_missing_or_empty_file_gets_a_hook_for_each_event() {
    let (folder, empty) = file(" \n");
    let missing = folder.path().join("new/settings.json");
    assert!(!uninstall(&missing, PROGRAM.as_ref()).unwrap() && !missing.exists());
    for path in [missing, empty] {
        assert!(install(&path, &command()).unwrap());
        assert_eq!(hooks(&path), only("/opt/behalf hook"));
        assert!(uninstall(&path, PROGRAM.as_ref()).unwrap());
        assert_eq!(text(&path), "{}\n");
    }
}

#[test]
fn both_can_be_repeated_and_all_else_keeps_its_bytes() {
    for before in [
        LIVED_IN.into(),
        LIVED_IN.replace("  ", "\t"),
        LIVED_IN.replace("  ", "    "),
        LIVED_IN.replace('\n', "\r\n"),
        LIVED_IN.trim_end().into(),
        String::from("{\n  \"model\": \"opus\"\n}\n"),
    ] {
        let (_folder, path) = file(&before);
        assert!(install(&path, &command()).unwrap());
        let installed = text(&path);
        let mut remaining = installed.chars();
        assert!(before.chars().all(|old| remaining.any(|new| new == old)), "{installed}");
        assert_eq!(installed.matches("/opt/behalf hook").count(), 9);
        assert_eq!(installed.contains("  "), before.contains("  "), "{installed}");
        assert_eq!(installed.replace("\r\n", "").contains('\n'), !before.contains('\r'));

        assert!(!install(&path, &command()).unwrap());
        assert_eq!(text(&path), installed);
        for changes in [true, false] {
            assert_eq!(uninstall(&path, PROGRAM.as_ref()).unwrap(), changes);
            assert_eq!(text(&path), before);
        }
    }
}

#[test]
fn an_earlier_behalf_hook_is_replaced_and_no_other_is_touched() {
    let others = ["behalf hook && notify", "behalf verify", "echo behalf hook", "other hook", "'"];
    let earlier = ["behalf hook", "BEHALF_HOME=/h /old/behalf.exe hook --chain 'a b' --policy=p"];
    let groups = json!([group(&[&earlier[..], &others].concat()), group(&earlier), group(&[])]);
    let (_folder, path) = file(json!({"hooks": {"Stop": groups}}).to_string());
    assert!(install(&path, &command()).unwrap());
    assert_eq!(
        hooks(&path)["Stop"],
        json!([group(&others), group(&[]), group(&["/opt/behalf hook"])])
    );
    assert!(uninstall(&path, PROGRAM.as_ref()).unwrap());
    assert_eq!(hooks(&path), json!({"Stop": [group(&others), group(&[])]}));
}

#[test]
fn a_hook_that_sees_only_some_tools_is_replaced() {
    for (matcher, changes) in [("", false), ("*", false), ("Bash", true)] {
        let mut before = only("/opt/behalf hook");
        before["PreToolUse"][0]["matcher"] = json!(matcher);
        let (_folder, path) = file(json!({"hooks": before}).to_string());
        assert_eq!(install(&path, &command()).unwrap(), changes);
        assert_eq!(hooks(&path), if changes { only("/opt/behalf hook") } else { before });
    }
}

#[test]
fn paths_with_spaces_and_quotes_are_one_word_each() {
    let (_folder, path) = file("{}\n");
    let [program, home, chain, policy] =
        ["/my tools/renamed", "/ada's home", r#"/a "b" \c.json"#, "/$p; é`q`.json"];
    let command = HookCommand {
        program: program.into(),
        home: Some(home.into()),
        chain: Some(chain.into()),
        policy: Some(policy.into()),
    };
    assert_eq!([(); 2].map(|()| install(&path, &command).unwrap()), [true, false]);
    let hooks = hooks(&path);
    let line = hooks["Stop"][0]["hooks"][0]["command"].as_str().unwrap();
    assert_eq!(hooks, only(line));
    let words =
        [&format!("BEHALF_HOME={home}"), program, "hook", "--chain", chain, "--policy", policy];
    assert_eq!(shlex::split(line).unwrap(), words);
    assert!(uninstall(&path, program.as_ref()).unwrap());
    assert_eq!(text(&path), "{}\n");

    let unwritable = HookCommand { chain: Some("a\0b".into()), ..command };
    assert!(install(&path, &unwritable).unwrap_err().to_string().contains("cannot be written"));
}

#[test]
fn a_file_that_is_not_settings_is_left_alone() {
    for (before, is_an_object) in [
        (&b"{\"a\": 1"[..], false),
        (b"{\"a\": 1,}", false),
        (b"// note\n{}", false),
        (b"{\"hooks\": {}, \"hooks\": {}}", false),
        (b"{\"a\": \"\xe9\"}", false),
        (b"[]", false),
        (b"{\"hooks\": []}", true),
        (b"{\"hooks\": {\"SessionEnd\": {}}}", true),
    ] {
        let (folder, path) = file(before);
        assert!(install(&path, &command()).is_err(), "{}", before.escape_ascii());
        assert_eq!(uninstall(&path, PROGRAM.as_ref()).ok(), is_an_object.then_some(false));
        assert_eq!(fs::read(&path).unwrap(), before);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
#[cfg(unix)]
fn a_link_stays_a_link_and_its_file_keeps_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (folder, real) = file(LIVED_IN);
    let link = folder.path().join("link.json");
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("settings.json", &link).unwrap();
    assert!(install(&link, &command()).unwrap());
    assert_eq!(hooks(&real)["Stop"], json!([group(&["/opt/behalf hook"])]));
    assert!(uninstall(&link, PROGRAM.as_ref()).unwrap());
    assert!(link.is_symlink());
    assert_eq!(text(&real), LIVED_IN);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    fs::remove_file(real).unwrap();
    assert!(install(&link, &command()).is_err() && link.is_symlink());
}
