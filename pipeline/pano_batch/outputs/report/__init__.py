"""The report: static HTML that opens from disk, and can be sent as a folder."""
