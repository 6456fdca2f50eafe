"""What people take away: the report and exports."""
