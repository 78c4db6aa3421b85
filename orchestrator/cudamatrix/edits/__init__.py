"""The known edits of a project's build files, and their patch. Pure: only a build can say if one helps."""
