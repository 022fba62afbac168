// What both stand-ins for hipBLASLt share. AMD's header declares every function, so a wrong signature does not compile.
#include <dlfcn.h>
#include <hipblaslt/hipblaslt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef hipblasStatus_t Status;
typedef hipblasLtHandle_t Library;
typedef hipblasLtMatmulDesc_t Description;
typedef hipblasLtMatrixLayout_t Layout;
typedef hipblasLtMatmulPreference_t Preference;
