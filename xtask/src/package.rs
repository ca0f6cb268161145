//! `cargo xtask package`: the crates as someone outside the checkout gets them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::output;

/// A crate with its features, and what its dependency tree must not have.
const LIGHT_TREES: [(&str, &[&str]); 4] = [
    ("behalf-receipt", &["ed25519-dalek", "cc", "rayon"]),
    ("behalf-verifier", &["rusqlite", "ureq", "tokio", "clap"]),
    ("behalf-verifier --no-default-features", &["cc", "openssl-sys"]),
    ("behalf-capture --no-default-features", &["cc", "rusqlite"]),
];

const READER: &str = r#"fn main() {
    let file = std::fs::read("../../crates/behalf-receipt/tests/every-member.json").unwrap();
    print!("{}", behalf_receipt::Receipt::from_slice(&file).unwrap().schema_version);
}"#;
const VERIFIER: &str = r#"use behalf_verifier::*;
fn main() {
    let trust = Trust::from_json(std::fs::read("trust.json").unwrap()).unwrap();
    let verifier = Verifier::new(trust).with_blobs(BlobDir::open("blobs").unwrap());
    let report = verifier.verify_export(std::fs::File::open("export.jsonl").unwrap());
    print!("{}, {} verified", report.verdict(), report.standing.verified);
}"#;

/// A crate, whether with its default features, a program that uses no other, and what that prints.
const USERS: [(&str, bool, &str, &str); 3] = [
    ("behalf-receipt", true, READER, "behalf.sh/receipt/v1"),
    ("behalf-verifier", true, VERIFIER, "intact, 3 verified"),
    ("behalf-verifier", false, VERIFIER, "intact, 0 verified"),
];

pub(crate) fn run() -> Result<()> {
    let (root, scratch) = (crate::root(), tempfile::tempdir()?);
    // One folder for every build below, so that each dependency is compiled once.
    let target = root.join("target/outside");
    let cargo = |folder: &Path, arguments: &str| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments.split(' ')).current_dir(folder).env("CARGO_TARGET_DIR", &target);
        cargo.env("RUSTFLAGS", "").env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo
    };
    for (name, banned) in LIGHT_TREES {
        let tree = output(&mut cargo(
            &root,
            &format!("tree --edges normal,build --prefix none --format {{p}} --package {name}"),
        ))?;
        let found = tree
            .lines()
            .filter_map(|line| line.split(' ').next())
            .find(|used| banned.contains(used));
        ensure!(found.is_none(), "{name} depends on {found:?}");
    }
    output(&mut cargo(
        &root,
        "tree --package behalf-cli --features vendored-openssl --invert openssl-src",
    ))?;
    println!("ok: the dependency trees are light");

    // Building the command from the packages, below, verifies them all at once.
    let unpublished = "--exclude behalf-testkit --exclude xtask*";
    let _ = fs::remove_dir_all(target.join("package"));
    output(&mut cargo(
        &root,
        &format!("package --quiet --allow-dirty --no-verify --workspace {unpublished}"),
    ))?;
    let patches =
        unpack(&target.join("package"), scratch.path(), &fs::read(root.join("LICENSE"))?)?;
    fs::create_dir(scratch.path().join(".cargo"))?;
    let (packages, url) =
        (scratch.path().join(".cargo/config.toml"), repository(&root, scratch.path())?);

    let version = env!("CARGO_PKG_VERSION");
    let sources = [
        ("the packages", format!("version = \"{version}\""), patches),
        ("Git", format!("git = {url:?}"), String::new()),
    ];
    for (source, dependency, config) in sources {
        fs::write(&packages, config)?;
        for (name, defaults, program, expected) in USERS {
            let project = scratch.path().join("user");
            fs::create_dir_all(project.join("src"))?;
            let manifest = format!(
                "[package]\nname = \"user\"\nedition = \"2024\"\n[dependencies]\n{name} = {{ {dependency}, default-features = {defaults} }}\n"
            );
            fs::write(project.join("Cargo.toml"), manifest)?;
            fs::write(project.join("src/main.rs"), program)?;
            fs::copy(root.join("Cargo.lock"), project.join("Cargo.lock"))?;
            output(&mut cargo(&project, "build --quiet"))?;
            let said = output(
                Command::new(target.join("debug/user")).current_dir(root.join("testdata/vectors")),
            )?;
            ensure!(said == expected, "{name} from {source} gave {said}");
            println!("ok: a new project uses {name} from {source}: {said}");
        }
        let mut install = cargo(scratch.path(), "install --quiet --debug --force --root installed");
        if source == "Git" {
            install.args(["--locked", "--git", &url, "behalf-cli"]);
        } else {
            let package = scratch.path().join(format!("behalf-cli-{version}"));
            fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock"))?;
            install.arg("--path").arg(package);
        }
        output(&mut install)?;
        let demo = tempfile::tempdir_in(&scratch)?;
        let said = output(
            Command::new(scratch.path().join("installed/bin/behalf"))
                .args(["demo", "--dir"])
                .arg(demo.path()),
        )?;
        ensure!(said.contains("INTACT") && said.contains("FAILED"), "the demo said: {said}");
        println!("ok: the command installs from {source}, and runs the demo");
    }
    Ok(())
}

/// Unpacks each package, and gives the Cargo configuration that has them stand in for crates.io's.
fn unpack(packages: &Path, folder: &Path, licence: &[u8]) -> Result<String> {
    let mut patches = String::from("[patch.crates-io]\n");
    for file in fs::read_dir(packages)? {
        let file = file?;
        let name = file.file_name().to_string_lossy().into_owned();
        let Some(unpacked) = name.strip_suffix(".crate") else { continue };
        output(Command::new("tar").arg("-xzf").arg(file.path()).current_dir(folder))?;
        ensure!(
            fs::read(folder.join(unpacked).join("LICENSE"))? == licence,
            "{name} has another licence"
        );
        let (name, _) = unpacked.rsplit_once('-').unwrap_or_default();
        patches += &format!("{name} = {{ path = {unpacked:?} }}\n");
    }
    Ok(patches)
}

/// Commits the working tree to a new repository, and gives its URL.
fn repository(root: &Path, folder: &Path) -> Result<String> {
    let repository = folder.join("behalf.git");
    let commit = "-c user.name=xtask -c user.email=xtask@example.test commit --quiet --no-gpg-sign --no-verify --message tree";
    for arguments in ["init --quiet", "add --all", commit] {
        let mut git = Command::new("git");
        git.args(arguments.split(' '))
            .current_dir(root)
            .env("GIT_DIR", &repository)
            .env("GIT_WORK_TREE", root);
        output(git.env_remove("GIT_INDEX_FILE"))?;
    }
    Ok(format!("file://{}", repository.display()))
}
