"""What users are shown. Nothing here changes the records, and no decision is made from a report."""
