"""Recognises files that need approval: secrets, and files that other programs run automatically."""

import ast
import hashlib
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from wcmatch import glob

SECRETS = (
    "{.env,.env[._~-]*,*.env,.envrc,.flaskenv,.dev.vars}",
    "{.netrc,_netrc,.pgpass,.pypirc,.htpasswd,.git-credentials,.my.cnf,.s3cfg,.vault-token,kubeconfig}",
    "id_{rsa,dsa,ecdsa,ed25519}*",
    "*.{key,p8,p12,pfx,ppk,jks,keystore,kdbx,tfstate,tfstate.backup,tfvars}",
    "{,.}{credentials,secrets,secret}{,{,.*}.{json,yaml,yml,toml,ini,txt,csv}{,.*}}",
    "{client_secret*,service[-_]account*,token}.json",
    "{.ssh,.aws,.azure,.gnupg,.kube,.config/gcloud,.config/gh,secrets,.secrets}/**",
    ".docker/config.json",
)
NOT_SECRETS = ("*.pub", "{,*.}{example,sample,template,dist,defaults}{,.*}", ".git{ignore,keep}")
SOURCE = re.compile(
    r"(?i)\.(?:pyi?|ipynb|[jt]sx?|[mc]js|vue|svelte|go|rs|java|kt|scala|swift|cc?|h|[ch]pp|cs|rb|php|pl|lua|exs?|dart"
    r"|s?css|html|md|rst)$"
)
"""Source files never count as secrets by name or by a token in them, so ordinary work needs no approval."""
MEDIA = re.compile(r"(?i)\.(?:png|jpe?g|gif|webp|ico|svg|pdf|mp[34]|woff2?|ttf|zip|gz|s?o|pyc)$")
RUN_BY_PROGRAMS = (
    ".git",
    ".git/{,modules/**/,worktrees/*/}{config,config.worktree,commondir,hooks,hooks/**}",
    ".gitconfig",
    "{.husky,.githooks,.devcontainer,.claude,.codex,.cursor,.ssh}{,/**}",
    ".github/workflows{,/**}",
    ".pre-commit-config.yaml",
    "{,.}lefthook.yml",
    ".gitlab-ci.yml",
    ".envrc",
    "{,.}mise.toml",
    ".mcp.json",
    ".vscode{,/tasks.json,/settings.json,/mcp.json}",
    ".config/{autostart,systemd}{,/**}",
    "{site,user}customize.py",
    ".{bashrc,bash_profile,bash_login,profile,zshrc,zshenv,zprofile}",
)
HEAD_BYTES = 16_384
"""How much of a file is searched for secrets when its name does not mark it as one."""

_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.IGNORECASE
# The header alone is in source code too, so the key itself must follow it.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n)+(?:[\w-]+: .*\s+)*[A-Za-z0-9+/]{20}"
)
_TOKEN = re.compile(
    rb"(?i)(?:_auth(?:token)?|_password|npmAuth\w+)\s*[=:]\s*(?![\"']?\$)\S|extraheader"
    rb"|://(?:[^\s/@:]*:[^\s/@$]+|[\w-]{20,})@"
)
LIVE_TOKEN = re.compile(
    rb"(?:[sr]k_live_|sk-ant-|sk-proj-|sk-or-v1-|gh[pousr]_|github_pat_|xox[abp]-)[\w-]{20,}|AKIA(?!\w*EXAMPLE)[A-Z0-9]{16}\b"
    rb"|(?:gsk_|xai-)[A-Za-z0-9]{40,}|AIza[\w-]{35}|\bsk-[0-9a-f]{32}\b"
)
_MAY_HOLD_TOKENS = (".npmrc", ".yarnrc.yml", "pip.conf", ".git/config")
_MAX_MODULES = 500
_MAX_FILES = 10_000


def _at_any_depth(patterns: Iterable[str]) -> re.Pattern[str]:
    """One combined regex, since every file in the workspace is matched against it before each command."""
    each = glob.translate([*patterns], flags=_FLAGS)[0]
    return re.compile(f"(?:^|/)(?:{'|'.join(pattern.removeprefix('^') for pattern in each)})")


_SECRETS, _NOT_SECRETS, _RUN = map(_at_any_depth, (SECRETS, NOT_SECRETS, RUN_BY_PROGRAMS))


def is_named_a_secret(relative: str) -> bool:
    return bool(_SECRETS.search(relative)) and not _NOT_SECRETS.search(relative) and not _is_source(relative)


def holds_a_secret(relative: str, data: bytes) -> bool:
    """A private key or a well-known token under any name. Source code and documents that quote one are not keys."""
    head = data[:HEAD_BYTES].replace(b"\0", b"").lstrip(b"\xff\xfe")  # So that it is found in UTF-16 too.
    if relative.endswith(_MAY_HOLD_TOKENS):
        return _TOKEN.search(head) is not None
    key = _PRIVATE_KEY.search(head)
    if _is_source(relative):
        return key is not None and not head[: key.start()].strip()
    return key is not None or (LIVE_TOKEN.search(head) is not None and not _NOT_SECRETS.search(relative))


def may_hold_a_secret(relative: str) -> bool:
    return not _is_source(relative) and not MEDIA.search(relative)


def _is_source(relative: str) -> bool:
    # `.env.local.php` and its like are settings.
    return bool(SOURCE.search(relative)) and "/.env" not in f"/{relative}"


def is_run_by_programs(relative: str) -> bool:
    return bool(_RUN.search(relative))


class ServiceCode:
    """The files that the operator's tools and checks files import, or that would shadow a library."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._files = [*files]

    def includes(self, path: Path) -> bool:
        for file in self._files:
            if (parts := path.parts[len(file.parts) - 1 :]) and path.parts[: -len(parts)] == file.parts[:-1]:
                name = parts[0].removesuffix(".py")
                if name in self._imports[file] and (path.suffix == ".py" or path.is_symlink()):
                    return True
                if parts in ((f"{name}.py",), (name, "__init__.py")) and _is_library(name, file.parent):
                    return True
        return False

    @cached_property
    def _imports(self) -> dict[Path, set[str]]:
        return {file: _imports(file) for file in self._files}


def secrets_under(folder: Path) -> list[Path]:
    """The files named like secrets in a small folder, such as a skill's."""
    files = (
        path for path in islice(folder.rglob("*"), _MAX_FILES) if path.is_file() and not path.is_symlink()
    )
    return [path for path in files if is_named_a_secret(str(path.relative_to(folder)))]


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _is_library(name: str, folder: Path) -> bool:
    """Whether an installed library has this name. A project installed from `folder` does not count."""
    if not name.isidentifier() or name in sys.stdlib_module_names:
        return False
    with suppress(ImportError, ValueError):
        origin = getattr(find_spec(name), "origin", None) or ""
        return "-packages/" in origin and not origin.startswith(f"{folder}/{name}")
    return False


def _imports(file: Path) -> set[str]:
    """The top-level names that a file imports, directly or through the modules beside it."""
    names: set[str] = set()
    pending = [file]
    while pending and len(names) < _MAX_MODULES:
        with suppress(OSError):
            module = pending.pop()
            for name in _imported_by(module, module.stat().st_mtime_ns) - names - sys.stdlib_module_names:
                names.add(name)
                pending += [file.with_name(f"{name}.py"), *file.with_name(name).rglob("*.py")]
    return names - {"tuppence"}


@lru_cache(maxsize=1024)
def _imported_by(module: Path, changed_ns: int) -> frozenset[str]:
    names = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(module.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module:
                names.append(node.module)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                names += (alias.name for alias in node.names)
    return frozenset(name.partition(".")[0] for name in names)
