//! `behalf proxy` as a stand-in for a server's process.
#![cfg(test)]
#![cfg(unix)]

mod common;

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;

use behalf_testkit::{column, log_receipts, slots};
use common::{Desk, feed};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

const CALL: &str = "{\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"echo\"}}\n";
const ANSWER: &str = r#"echo '{"id":1,"result":{}}'"#;

fn proxy(desk: &Desk, script: &str) -> Command {
    let mut command = desk.command("proxy -- sh -c");
    command.arg(script);
    command
}

/// A proxy that has been sent one call, and whose server has written one line. Its input is open.
fn called(desk: &Desk, script: &str) -> Child {
    let mut child = proxy(desk, script).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(CALL.as_bytes()).unwrap();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).skip_until(b'\n').unwrap();
    child
}

/// Waits for the proxy to end by itself, since `wait` would close its input.
fn ended(mut child: Child) -> std::process::Output {
    let _input = child.stdin.take();
    child.wait_with_output().unwrap()
}

#[test]
fn bytes_pass_unchanged_in_both_directions() {
    let desk = Desk::new();
    let arguments = format!(r#"{{ "text": "{}" }}"#, "é".repeat(2 << 20));
    let call = format!(
        r#"{{"id":1,"method":"tools/call","params":{{"name":"echo","arguments":{arguments}}}}}"#
    );
    // The server echoes, so this comes back as the call's answer.
    let answer = format!(r#" {{ "id": 1.0, "result": {arguments} }}"#);
    let input = [
        b"\xff\xfe\0 not JSON\r\n\n",
        call.as_bytes(),
        b"\r\n",
        &[0x80; 3 << 20],
        b"\n",
        answer.as_bytes(),
    ];
    let (input, mut command) = (input.concat(), proxy(&desk, "tee seen"));
    let output = feed(&mut command, &input);
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
    assert!(output.stdout == input && std::fs::read(desk.path("seen")).unwrap() == input);
    let receipts = desk.checked();
    assert_eq!(
        column(&receipts, "/operation"),
        json!([{"name": "echo", "outcome": {"status": "ok"}}])
    );
    assert!(
        slots(&desk.path("home"), &receipts[0])
            == json!([["input", arguments], ["output", arguments]])
    );
}

#[test]
fn the_end_of_input_standard_error_and_the_exit_code_are_passed_on() {
    let desk = Desk::new();
    let output =
        feed(&mut proxy(&desk, &format!("cat >seen; echo bye >&2; {ANSWER}; exit 7")), CALL);
    assert_eq!(output.status.code(), Some(7));
    assert_eq!([&*output.stdout, &output.stderr], [&b"{\"id\":1,\"result\":{}}\n"[..], b"bye\n"]);
    assert_eq!(column(&desk.checked(), "/kind"), json!(["tool_call"]));
}

#[test]
fn the_proxy_ends_with_its_server_and_the_open_call_is_an_orphan() {
    for (end, code, signal) in [("exit 3", Some(3), None), ("kill -KILL $$", None, Some(9))] {
        let desk = Desk::new();
        let status = ended(called(&desk, &format!("read call; echo; {end}"))).status;
        assert_eq!((status.code(), status.signal()), (code, signal));
        assert_eq!(column(&desk.checked(), "/kind"), json!(["orphan_intent"]));
    }
}

#[test]
fn the_end_of_the_servers_output_is_passed_on_while_it_runs() {
    let desk = Desk::new();
    let mut child = called(&desk, &format!("read call; {ANSWER}; exec cat >seen"));
    assert_eq!(child.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap(), 0);
    assert_eq!(child.try_wait().unwrap(), None);
    assert!(child.wait().unwrap().success());
}

#[test]
fn sigterm_is_the_servers_to_act_on() {
    let trapping = format!(
        "read call; last() {{ {ANSWER}; exit 5; }}; trap last TERM; echo; while sleep 0.05; do :; done"
    );
    for (script, code, signal, kind) in [
        ("read call; echo; read more", None, Some(15), "orphan_intent"),
        (&trapping, Some(5), None, "tool_call"),
    ] {
        let desk = Desk::new();
        let child = called(&desk, script);
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        let status = ended(child).status;
        assert_eq!((status.code(), status.signal()), (code, signal));
        assert_eq!(column(&desk.checked(), "/kind"), json!([kind]));
    }
}

#[test]
fn a_call_that_reached_the_server_has_a_receipt_though_the_proxy_is_killed() {
    let desk = Desk::new();
    let mut child = called(&desk, "read call; echo; read more");
    child.kill().and_then(|()| child.wait()).unwrap();
    desk.run(0, "init");
    assert_eq!(column(&desk.checked(), "/kind"), json!(["orphan_intent"]));
}

#[test]
fn receipts_reach_the_log_while_the_proxy_runs() {
    let desk = Desk::new();
    let mut child = called(&desk, &format!("read call; {ANSWER}; cat"));
    let cancel = r#"{"method":"notifications/cancelled","params":{"requestId":1}}"#;
    writeln!(child.stdin.as_mut().unwrap(), "{CALL}{cancel}").unwrap();
    assert!((0..1200).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        log_receipts(&desk.path("home/log")).is_ok_and(|receipts| receipts.len() == 2)
    }));
    assert!(child.wait().unwrap().success());
    assert_eq!(column(&desk.checked(), "/operation/outcome/cancelled"), json!([null, true]));
}

#[test]
fn a_refused_line_is_answered_and_never_reaches_the_server() {
    let desk = Desk::new();
    let input = CALL.replace(r#""name""#, r#""name":"other","name""#) + "next\n";
    let output = feed(&mut proxy(&desk, "cat >seen; true"), input);
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&answer["id"], &answer["error"]["code"]], [1, -32600]);
    assert_eq!(desk.read("seen"), "next\n");
    assert_eq!(column(&desk.checked(), "/kind"), json!(["refusal"]));
}

#[test]
fn no_server_starts_unless_its_calls_can_be_recorded() {
    let desk = Desk::new();
    desk.write("file", "not JSON");
    for (line, cause) in [
        ("proxy -- ./absent", "cannot start ./absent"),
        ("proxy --chain file -- touch started", "--chain"),
        ("proxy --policy file -- touch started", "--policy"),
        ("BEHALF_HOME=file/home proxy -- touch started", "file/home"),
    ] {
        desk.says(2, line, cause);
    }
    assert!(!desk.path("started").exists());
}
