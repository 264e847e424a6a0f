"""Programs that suites time in processes of their own."""
