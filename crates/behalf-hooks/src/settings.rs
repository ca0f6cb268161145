//! Adding the hook to a Claude Code settings file, and taking it out. All else keeps its text,
//! which is written back in UTF-8 with no byte-order mark.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstRootNode};
use jsonc_parser::json;

use crate::event::EVENTS;

/// The `behalf hook` command that Claude Code is to run. Its paths should be absolute.
#[derive(Clone, Debug, Default)]
pub struct HookCommand {
    /// The `behalf` program.
    pub program: PathBuf,
    /// The home, if not the default one.
    pub home: Option<PathBuf>,
    /// The chain file.
    pub chain: Option<PathBuf>,
    /// The policy file.
    pub policy: Option<PathBuf>,
}

/// Why a settings file was left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// It cannot be read or replaced.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is not JSON, or repeats a member.
    #[error(transparent)]
    Json(#[from] behalf_json::Error),
    /// This part of it has the wrong form.
    #[error("{0}")]
    Shape(String),
    /// A path cannot be written in a shell command.
    #[error("the path {} cannot be written in a command", .0.display())]
    Path(PathBuf),
}

impl HookCommand {
    fn to_shell(&self) -> Result<String, SettingsError> {
        let parts = [
            ("BEHALF_HOME=", self.home.as_ref(), " "),
            ("", Some(&self.program), " hook"),
            (" --chain ", self.chain.as_ref(), ""),
            (" --policy ", self.policy.as_ref(), ""),
        ];
        let quoted = |(before, path, after): (_, &PathBuf, _)| {
            let word = path.to_str().and_then(|path| shlex::try_quote(path).ok());
            word.map(|word| format!("{before}{word}{after}"))
                .ok_or_else(|| SettingsError::Path(path.clone()))
        };
        parts
            .into_iter()
            .filter_map(|(before, path, after)| Some((before, path?, after)))
            .map(quoted)
            .collect()
    }
}

/// Has each event that is recorded run `command`, in place of any other `behalf hook`. The file is
/// made if there is none. Says whether it changed.
pub fn install(settings: &Path, command: &HookCommand) -> Result<bool, SettingsError> {
    let (line, program) = (command.to_shell()?, &command.program);
    edit(settings, |root| {
        let hooks = root
            .object_value_or_create("hooks")
            .ok_or_else(|| shape("\"hooks\" is not an object"))?;
        for event in EVENTS {
            let groups = hooks.array_value_or_create(event);
            let groups =
                groups.ok_or_else(|| shape(format!("\"hooks\".\"{event}\" is not an array")))?;
            if !matches!(&*ours(&groups, program), [(handler, own)] if *own == line && sees_every_tool(handler))
            {
                remove_ours(&groups, program);
                groups.append(json!({"hooks": [{"type": "command", "command": (line.as_str())}]}));
            }
        }
        Ok(())
    })
}

/// Takes out every `behalf hook`, by that name or as `program`, and whatever that leaves empty.
/// Says whether the file changed.
pub fn uninstall(settings: &Path, program: &Path) -> Result<bool, SettingsError> {
    edit(settings, |root| {
        let Some(hooks) = root.object_value("hooks") else { return Ok(()) };
        let mut emptied = false;
        for event in hooks.properties() {
            if event
                .array_value()
                .is_some_and(|groups| remove_ours(&groups, program) && groups.elements().is_empty())
            {
                event.remove();
                emptied = true;
            }
        }
        root.get("hooks")
            .filter(|_| emptied && hooks.properties().is_empty())
            .into_iter()
            .for_each(|it| it.remove());
        Ok(())
    })
}

fn shape(problem: impl ToString) -> SettingsError {
    SettingsError::Shape(problem.to_string())
}

fn handlers(group: &CstNode) -> Vec<CstNode> {
    let handlers = group.as_object().and_then(|group| group.array_value("hooks"));
    handlers.map(|handlers| handlers.elements()).unwrap_or_default()
}

/// The handlers of one event that run `behalf hook` and nothing more, with their commands.
fn ours(groups: &CstArray, program: &Path) -> Vec<(CstNode, String)> {
    let command = |handler: &CstNode| {
        let line =
            handler.as_object()?.get("command")?.value()?.as_string_lit()?.decoded_value().ok()?;
        let words = shlex::split(&line)?;
        let words = words.get(usize::from(words.first()?.starts_with("BEHALF_HOME="))..)?;
        let ([own, hook], flags) = words.split_first_chunk()?;
        let is_behalf = Path::new(own) == program
            || Path::new(own).file_stem().is_some_and(|name| name == "behalf");
        let flags: Vec<_> = flags
            .iter()
            .flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '='))
            .collect();
        let only_flags = flags.chunks(2).all(|pair| matches!(pair, ["--chain" | "--policy", _]));
        (is_behalf && hook == "hook" && only_flags).then_some(line)
    };
    let all = groups.elements().into_iter().flat_map(|group| handlers(&group));
    all.filter_map(|handler| command(&handler).map(|line| (handler, line))).collect()
}

fn sees_every_tool(handler: &CstNode) -> bool {
    let group = handler.ancestors().find_map(|node| node.as_object());
    let matcher = group.and_then(|group| group.get("matcher")?.value());
    matcher.is_none_or(|matcher| matches!(&*matcher.to_string(), r#""""# | r#""*""#))
}

fn remove_ours(groups: &CstArray, program: &Path) -> bool {
    let had_handlers: Vec<_> =
        groups.elements().into_iter().filter(|group| !handlers(group).is_empty()).collect();
    let removed = ours(groups, program).into_iter().map(|(handler, _)| handler.remove()).count();
    had_handlers.into_iter().filter(|group| handlers(group).is_empty()).for_each(CstNode::remove);
    removed > 0
}

fn edit(
    path: &Path,
    change: impl FnOnce(&CstObject) -> Result<(), SettingsError>,
) -> Result<bool, SettingsError> {
    let mut text = String::new();
    // Through any link, as dotfile managers make.
    let (path, permissions) = match fs::canonicalize(path) {
        Ok(path) => {
            behalf_json::as_utf8(File::open(&path)?).read_to_string(&mut text)?;
            (path.clone(), Some(fs::metadata(path)?.permissions()))
        }
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => {
            (std::path::absolute(path)?, None)
        }
        Err(error) => return Err(error.into()),
    };
    let before = if text.trim().is_empty() { "{}\n" } else { &text };
    behalf_json::Document::strict(before.as_bytes())?;
    let tree = CstRootNode::parse(before, &Default::default()).map_err(shape)?;
    change(&tree.object_value().ok_or_else(|| shape("it is not a JSON object"))?)?;
    let after = tree.to_string();
    if after == before {
        return Ok(false);
    }
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(after.as_bytes())?;
    permissions.map(|it| file.as_file().set_permissions(it)).transpose()?;
    file.as_file().sync_data()?;
    file.persist(&path).map_err(io::Error::from)?;
    Ok(true)
}
