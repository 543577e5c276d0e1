"""Jobs with many ranks: what their supervisors leave in a shared folder, and one diagnosis from all of it."""
