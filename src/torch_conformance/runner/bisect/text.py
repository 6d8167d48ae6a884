"""A finding as the text of an upstream issue, and as a line for the manifest."""

import platform

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torch_conformance.core.record import Result
from torch_conformance.core.wording import blocker_text, outcome_of
from torch_conformance.reporting.markdown import code_span
from torch_conformance.runner.bisect.search import Finding


def conclusion(finding: Finding) -> str:
    old, new = (result.status.is_failure for result in (finding.old, finding.new))
    verb = "changed" if old == new else "broke" if new else "was fixed"
    releases = f"{finding.package} {finding.before} and {finding.after}"
    return f"{finding.new.cell} {verb} between {releases}"


def when_line(finding: Finding) -> str | None:
    """The releases on which the cell fails. One that was skipped is taken to be like `before`."""
    if not (finding.old.status.is_failure or finding.new.status.is_failure):
        return None
    before, after = Version(finding.before), Version(finding.after)
    # A range cannot name a build such as +cpu, and `<2.0` does not hold for 2.0rc1.
    failing, working, ranges = after, before, [f">={after.public}"]
    if not finding.new.status.is_failure:
        failing, working, ranges = before, after, [f"<{after.public}", f"<={before.public}"]
    telling = (
        text
        for text in ranges
        if list(SpecifierSet(text).filter([failing, working], prereleases=True)) == [failing]
    )
    chosen = next(telling, f"=={failing}")
    return f'when: {{packages: {{{finding.package}: "{chosen}"}}}}'


def issue_text(finding: Finding, command: str) -> str:
    package, failure = (
        finding.package,
        finding.new if finding.new.status.is_failure else finding.old,
    )
    parts = [
        f"# {conclusion(finding)}",
        f"The model goes from PyTorch through the exporter `{failure.exporter}` to "
        f"`{failure.backend}`, and its outputs are compared with eager PyTorch's.",
        _bullets(
            [
                _outcome(f"{package} {finding.before}", finding.old),
                _outcome(f"{package} {finding.after}", finding.new),
                *(
                    f"{package} {version} was skipped: {code_span(finding.skipped[version])}"
                    for version in finding.skipped_between
                ),
            ]
        ),
    ]
    if failure.blockers:
        parts += ["## Where", _bullets([code_span(blocker_text(one)) for one in failure.blockers])]
    parts += ["## To reproduce", code_span(command, whole=True), "## Other versions"]
    versions = [
        f"{name} {version}"
        if (earlier := finding.old.versions.get(name, version)) == version
        else f"{name} {earlier} → {version}, which had to move with it"
        for name, version in finding.new.versions.items()
        if name != package
    ]
    system = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    return "\n\n".join([*parts, _bullets([*versions, system])]) + "\n"


def _outcome(release: str, result: Result) -> str:
    cause = f": {code_span(result.message, whole=True)}" if result.status.is_failure else ""
    return f"{release}: {outcome_of(result)}{cause}"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
