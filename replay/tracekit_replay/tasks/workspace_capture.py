"""Runs a coding agent once in a workspace, to make a golden that is scored by the files.

The model is either the live one, or a trace's, played back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.trajectory import Trajectory
from tracekit_replay.core.golden import Golden
from tracekit_replay.core.trial import Trial
from tracekit_replay.core.workspace import Workspace
from tracekit_replay.goldens.drafts import draft_golden
from tracekit_replay.goldens.files import golden_path, read_golden, write_golden
from tracekit_replay.goldens.promotion import Promotion, promote
from tracekit_replay.project import Project
from tracekit_replay.tasks.capture import run_case, run_live
from tracekit_replay.trial.agents import Launcher
from tracekit_replay.trial.workspaces import files_in, resolve_commit

MOST_BYTES = 2**20


def starting_point(root: Path, place: str, tools: Sequence[str], check: str | None) -> Workspace:
    """A folder's files are copied into the golden, and a commit is pinned by its hash."""
    workspace = Workspace(tools=list(tools), check=check, changes=None if check else {})
    if not Path(place).is_dir():
        try:
            return workspace.model_copy(update={"commit": resolve_commit(root, place)})
        except (OSError, TracekitError):
            raise TracekitError(f'"{place}" is neither a folder nor a commit of this repository.') from None
    paths = files_in(Path(place))
    if sum(path.stat().st_size for path in paths.values()) > MOST_BYTES:
        raise TracekitError(
            f"{place} holds over 1 MiB, which is too much for a golden. Name a commit instead."
        )
    files = _texts(
        {name: path.read_bytes() for name, path in sorted(paths.items())}, "Name a commit instead."
    )
    return workspace.model_copy(update={"files": files})


def capture_workspace(
    project: Project,
    launcher: Launcher,
    case_id: str,
    given: Any,
    workspace: Workspace,
    keep_personal_data: bool,
) -> Promotion:
    if (path := golden_path(project.goldens_folder, case_id)).exists():
        raise TracekitError(
            f"{path} exists, and one workspace has one outcome. Delete it, or choose another name."
        )
    trial = run_live(project, launcher, case_id, Golden(input=given, tool_calls=[], workspace=workspace))
    run = _without_shell_output(trial.trajectories[0], workspace)
    return _save(project, run, _with_outcome(workspace, trial), case_id, keep_personal_data)


def promote_in_workspace(
    project: Project,
    launcher: Launcher,
    run: Trajectory,
    workspace: Workspace,
    case_id: str | None,
    keep_personal_data: bool,
) -> Promotion:
    """A trace holds no files. So its commands run again, inside the seal, to show what they changed."""
    run = _without_shell_output(run, workspace)
    [preview] = promote(project, [run], case_id=case_id, keep_personal_data=keep_personal_data, dry_run=True)
    if not preview.case_id:
        return preview
    try:
        if preview.action != "created":
            raise TracekitError(
                f"{preview.path} has this input, and one workspace has one outcome. Delete it."
            )
        case = draft_golden([run]).model_copy(update={"workspace": workspace})
        sealed = project.overridden(tools="recorded", mode="contract", live=[])
        if not (trial := run_case(sealed, launcher, preview.case_id, case)).changed_files:
            raise TracekitError(
                "Its commands change no file in the workspace. Name the files as they were before the run. "
                "If the commands hold absolute paths, use `tracekit capture`."
            )
        workspace = _with_outcome(workspace, trial)
    except TracekitError as error:
        return Promotion(run.trace_id, "refused", reason=str(error))
    return _save(project, run, workspace, preview.case_id, keep_personal_data)


def _with_outcome(workspace: Workspace, trial: Trial) -> Workspace:
    if not workspace.check:
        return workspace.model_copy(update={"changes": _texts(trial.changed_files, "Pass --check instead.")})
    if not (score := trial.environment_scores[0]).passed:
        raise TracekitError(f"No golden was saved: {score.reason}")
    return workspace


def _save(
    project: Project, run: Trajectory, workspace: Workspace, case_id: str, keep_personal_data: bool
) -> Promotion:
    [promotion] = promote(project, [run], case_id=case_id, keep_personal_data=keep_personal_data)
    if not (promotion.golden and promotion.path):
        return promotion
    # The work is in the files, and no two runs sum it up alike. Contract mode still needs the last words.
    changes = {"workspace": workspace, "output_text": None, "model_turns": promotion.golden.replies()}
    write_golden(project.goldens_folder, case_id, promotion.golden.model_copy(update=changes), project.masker)
    return replace(promotion, golden=read_golden(promotion.path), warning=None)


def _without_shell_output(run: Trajectory, workspace: Workspace) -> Trajectory:
    """That is never played back. So it is no gap that the call which submits the work often has none."""
    calls = [replace(call, result="") if call.name in workspace.tools else call for call in run.tool_calls]
    is_whole = all(call.span_id or call.result is not None for call in calls)
    gaps = [gap for gap in run.gaps if not (is_whole and gap.kind == "incomplete")]
    return replace(run, tool_calls=calls, gaps=gaps)


def _texts(contents: Mapping[str, bytes | None], remedy: str) -> dict[str, str | None]:
    texts = {}
    for name, content in contents.items():
        try:
            texts[name] = None if content is None else content.decode()
        except UnicodeDecodeError:
            raise TracekitError(f"{name} is not UTF-8 text, so a golden cannot hold it. {remedy}") from None
    return texts
