"""Real git repositories, made commit by commit."""

import subprocess


def git(directory, *arguments):
    settings = ["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "protocol.file.allow=always"]
    done = subprocess.run(["git", "-C", directory, *settings, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(directory, subject, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    if not (directory / ".git").exists():
        git(directory, "init", "--initial-branch=main")
    git(directory, "add", ".")
    git(directory, "commit", "--allow-empty", "-m", subject)
    return git(directory, "rev-parse", "HEAD")
