"""Keep vectors until their truth comes, and choose the results that are most worth one."""
