"""From many scans to one folder of results, which a later run resumes."""
