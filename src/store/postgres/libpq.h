// The libpq functions that fairfeed uses. The library is loaded when the first of them is called.
#pragma once

#include <libpq-fe.h>

#include "os/lazy.h"

// This is OpenSSL's. Looking it up through libpq finds the copy that libpq uses.
extern "C" int SSL_pending(const void* tls);  // NOLINT(readability-identifier-naming)

namespace fairfeed::store::postgres {

inline constexpr const char* libpq = "libpq.so.5";
FAIRFEED_LAZY(libpq, PQbackendPID);
FAIRFEED_LAZY(libpq, PQclear);
FAIRFEED_LAZY(libpq, PQcmdStatus);
FAIRFEED_LAZY(libpq, PQcmdTuples);
FAIRFEED_LAZY(libpq, PQconnectdbParams);
FAIRFEED_LAZY(libpq, PQconninfoFree);
FAIRFEED_LAZY(libpq, PQconninfoParse);
FAIRFEED_LAZY(libpq, PQconsumeInput);
FAIRFEED_LAZY(libpq, PQenterPipelineMode);
FAIRFEED_LAZY(libpq, PQerrorMessage);
FAIRFEED_LAZY(libpq, PQexitPipelineMode);
FAIRFEED_LAZY(libpq, PQfinish);
FAIRFEED_LAZY(libpq, PQflush);
FAIRFEED_LAZY(libpq, PQfreemem);
FAIRFEED_LAZY(libpq, PQftype);
FAIRFEED_LAZY(libpq, PQgetResult);
FAIRFEED_LAZY(libpq, PQgetisnull);
FAIRFEED_LAZY(libpq, PQgetlength);
FAIRFEED_LAZY(libpq, PQgetvalue);
FAIRFEED_LAZY(libpq, PQisBusy);
FAIRFEED_LAZY(libpq, PQnfields);
FAIRFEED_LAZY(libpq, PQnotifies);
FAIRFEED_LAZY(libpq, PQntuples);
FAIRFEED_LAZY(libpq, PQparameterStatus);
FAIRFEED_LAZY(libpq, PQpipelineSync);
FAIRFEED_LAZY(libpq, PQresultErrorField);
FAIRFEED_LAZY(libpq, PQresultErrorMessage);
FAIRFEED_LAZY(libpq, PQresultStatus);
FAIRFEED_LAZY(libpq, PQsendPrepare);
FAIRFEED_LAZY(libpq, PQsendQuery);
FAIRFEED_LAZY(libpq, PQsendQueryParams);
FAIRFEED_LAZY(libpq, PQsendQueryPrepared);
FAIRFEED_LAZY(libpq, PQserverVersion);
FAIRFEED_LAZY(libpq, PQsetNoticeProcessor);
FAIRFEED_LAZY(libpq, PQsetnonblocking);
FAIRFEED_LAZY(libpq, PQsocket);
FAIRFEED_LAZY(libpq, PQsslStruct);
FAIRFEED_LAZY(libpq, PQstatus);
FAIRFEED_LAZY(libpq, PQtransactionStatus);
FAIRFEED_LAZY(libpq, SSL_pending);

}  // namespace fairfeed::store::postgres
