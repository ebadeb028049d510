"""What a survey found, after its review: `songs` are counted in `counts`, and `saving` writes the tables."""

from dunnock.survey.summary.saving import Summary, summarize, write_summary

__all__ = ["Summary", "summarize", "write_summary"]
