"""Plumbing that every part uses: errors, limits, files, tools, progress, wording and plots."""
