// Serves metadata.xml on loopback with SAP's OData v4 mock server, and prints its port.
const http = require('node:http');
const path = require('node:path');
const Mockserver = require('@sap-ux/fe-mockserver-core').default;

const mock = new Mockserver({
  services: [{
    urlPath: '/shop',
    metadataPath: path.join(__dirname, 'metadata.xml'),
    mockdataPath: __dirname,
    generateMockData: false,
  }],
  annotations: [],
});
mock.isReady.then(() => {
  const server = http.createServer((request, response) => {
    mock.getRouter()(request, response, (error) => response.writeHead(error ? 500 : 404).end());
  });
  server.listen(0, '127.0.0.1', () => console.log('port', server.address().port));
});
