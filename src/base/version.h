/* What files say about their writer. */
#ifndef LOCHAN_BASE_VERSION_H
#define LOCHAN_BASE_VERSION_H

/* "lochan version X (build Y)": parquet-java distrusts the statistics of a writer whose name has
 * another form. */
const char *version_created_by(void);

#endif
