/* Marks its work with the payload extension of NVIDIA's NVTX headers. */
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>

#define MESSAGE NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE

static nvtxDomainHandle_t domain;

/* The message follows a char, at an offset that the tool has to work out unless it is given. */
static uint64_t schema_with(nvtxPayloadSchemaEntry_t message)
{
    nvtxPayloadSchemaEntry_t entries[] = {{.type = NVTX_PAYLOAD_ENTRY_TYPE_CHAR}, message};
    nvtxPayloadSchemaAttr_t attributes = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                          .name = "only numbers",
                                          .entries = entries,
                                          .numEntries = 2};
    return nvtxPayloadSchemaRegister(domain, &attributes);
}

int main(void)
{
    domain = nvtxDomainCreateA("library");
    struct {
        char step;
        const void *message;
    } pointing = {1, "pointed to"};
    nvtxPayloadData_t data = {
        schema_with((nvtxPayloadSchemaEntry_t){MESSAGE, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING}),
        sizeof pointing, &pointing};
    nvtxRangePushPayload(domain, &data, 1);
    nvtxRangePopPayload(domain, NULL, 0);

    pointing.message = "in attributes";
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .payloadType = NVTX_PAYLOAD_TYPE_EXT,
                                   .reserved0 = 1,
                                   .payload.ullValue = (uintptr_t)&data};
    nvtxDomainRangePushEx(domain, &event);
    nvtxDomainRangePop(domain);

    pointing.message = nvtxDomainRegisterStringA(domain, "registered");
    data.schemaId = schema_with(
        (nvtxPayloadSchemaEntry_t){MESSAGE, NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE});
    nvtxMarkPayload(domain, &data, 1);
    data.schemaId = schema_with((nvtxPayloadSchemaEntry_t){0, NVTX_PAYLOAD_ENTRY_TYPE_SIZE});
    nvtxMarkPayload(domain, &data, 1);

    static const char embedding[] = "...embedded, and more";
    data = (nvtxPayloadData_t){
        schema_with((nvtxPayloadSchemaEntry_t){MESSAGE, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING,
                                               .arrayOrUnionDetail = 8, .offset = 3}),
        sizeof embedding, embedding};
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &data, 1), NULL, 0);
    nvtxMarkPayload(NULL, &(nvtxPayloadData_t){NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, SIZE_MAX, "plain"},
                    1);
    return 0;
}
