"""The results file, baseline comparison, and the reports: terminal, HTML, Markdown and JUnit."""
