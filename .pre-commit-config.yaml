# The hooks are nox's sessions, so they use the same tools and settings as CI.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy, import-linter and shellcheck
        entry: nox -s lint
        language: python
        additional_dependencies: [nox]
        types_or: [python, shell, toml]
        pass_filenames: false
