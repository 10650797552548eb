"""Work that goes on without a person: subagents, goals, scheduled jobs and batch runs."""
