#include "base/version.h"

#include "lochan/lochan.h"

const char *lochan_version(void) { return LOCHAN_VERSION_TEXT; }

const char *version_created_by(void) {
    return "lochan version " LOCHAN_VERSION_TEXT " (build " LOCHAN_BUILD_TEXT ")";
}
