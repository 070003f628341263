# libcurl for HTTP alone. Its TLS is the system's, Schannel, which uses the Windows certificate store.

# Wine's Schannel accepts every certificate. So libcurl is to check the chain and the name against
# the store too, as it already does against a file of authorities.
patch(curl/lib/vtls/schannel.c "verifypeer && backend->use_manual_cred_validation" verifypeer)

library(curl curl FILES lib/*.c lib/*/*.c EXCEPT dllmain INCLUDE include/ lib/
  DEFINE BUILDING_LIBCURL CURL_STATICLIB HTTP_ONLY USE_SCHANNEL USE_WINDOWS_SSPI USE_IPV6 HAVE_LIBZ
  HAVE_ZSTD UNICODE _UNICODE _WIN32_WINNT=0x0A00)
target_link_libraries(curl PRIVATE zstd)
# Each file includes windows.h, which takes longer than the file itself.
set_target_properties(curl PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 100)
install(DIRECTORY ${SOURCES}/curl/include/curl TYPE INCLUDE FILES_MATCHING PATTERN *.h)
