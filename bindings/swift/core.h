// The headers of the core library, which make up the Swift module.
#include <twite/extend.h>
#include <twite/metadata.h>
#include <twite/save.h>
#include <twite/twite.h>
