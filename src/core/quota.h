/* The CPU time that Linux's control groups allow this process, as a container's limit does. */
#pragma once

/* In cores, rounded up, or 0 for no limit. `root` is the folder that has proc/ and sys/, and is "" outside
 * tests. */
int quota_in_cores(const char *root);
