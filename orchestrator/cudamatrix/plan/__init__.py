"""From matrix.toml to cells: validation, selection, shards and expectations."""
