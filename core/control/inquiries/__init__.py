"""Questions to a thread's tables, in SQL or in words. None of them changes the job."""
