sign-in = Entrar
platform-key = Clave de plataforma
sign-in-hint = Una clave admin permite hacer cambios; una read, solo consultar. El servidor indica al arrancar dónde está la primera.

## Overview

sending = Enviando
paused = En pausa
pause = Pausar los envíos
resume = Reanudar los envíos
paused-help = Se siguen aceptando eventos. No se envía nada y no se gasta ningún intento.
platform-paused = Los envíos de toda la plataforma están en pausa.
tenant-paused = Los envíos de este cliente están en pausa.
tenants-paused = { $count ->
    [one] Los envíos de 1 cliente están en pausa.
   *[other] Los envíos de { $count } clientes están en pausa.
}
throughput = Tráfico
throughput-note = intentos en el último minuto completo
backlog = En cola
backlog-age = La más antigua venció { $when }
backlog-on-time = Nada lleva retraso
dead-letters = Entregas fallidas
most-tenants-failing = Se detectó { $when } que fallan los webhooks de la mayoría de los clientes, así que el problema puede estar en tu propia red. Sus avisos se retienen hasta 3 horas.
dead-letters-whose = De quién son
dead-letters-lead = Los webhooks que tienen alguna, empezando por el más reciente.
dead-letters-empty = No hay entregas fallidas
dead-letters-empty-help = Una entrega abandonada se conserva hasta que se reenvía o se descarta.
last-hour = Última hora
nodes = Nodos
node-not-sending = No envía
node-fault = Un fallo de este nodo o de su proxy le impide enviar. Su registro dice cuál.
node-role = Función
node-version = Versión
node-in-flight = En curso
node-started = Arranque
node-seen = Última señal
recover = Recuperarse de una caída
recover-help = Tras una caída propia, reactiva los webhooks que se desactivaron automáticamente en ese periodo, reenvía lo que falló en él y envía sus reintentos en espera.
recover-tenant = ID del cliente (en blanco, todos)
recover-confirm = Recuperar

## Tenants

tenant = Cliente
tenant-id = ID del cliente
find = Buscar
contract = Contrato
contract-default = El predeterminado
no-address = Sin correo para avisos
tenant-add = Añadir un cliente
tenant-create = Crear cliente
tenants-empty = Aún no hay clientes
tenants-empty-help = Cada cliente de tu plataforma tiene sus propios webhooks. Añade uno aquí o con POST /v1/tenants.
open-portal = Abrir el portal
open-portal-live = Portal de producción
open-portal-test = Portal de pruebas
end-logins = Cerrar las sesiones del portal
end-logins-help = Cierra todas las sesiones del portal de este cliente, en producción y en pruebas, y anula sus enlaces.
end-logins-confirm = Cerrar todas las sesiones
tenant-delete-help = Borra el cliente con sus claves, webhooks, eventos y entregas. No se puede deshacer.
tenant-delete-label = Escribe el ID del cliente para confirmar
tenant-delete-confirm = Eliminar cliente

## Keys

key = Clave
keys-title = Claves de plataforma
keys-lead = Al revocar una clave se anulan también las sesiones y los enlaces al portal creados con ella.
tenant-keys = Claves de API
keys-empty = No hay claves
keys-empty-help = Con una clave, el cliente puede gestionar sus webhooks por la API. El portal no la necesita.
key-name = Nombre de la clave nueva
key-access = Acceso
key-last-used = Último uso
key-unused = Sin uso registrado
key-create = Crear clave
key-created = Clave creada
scope-admin = admin: todo
scope-publish = publish: solo publica eventos
scope-read = read: solo consulta
revoke = Revocar
revoke-confirm = Revocar ya
key-in-use = En uso
key-in-use-help = Has entrado con ella, así que se cerrará tu sesión.

## Lists

failing-title = Webhooks con fallos
failing-lead = Los de cualquier cliente que han fallado desde su último éxito, o que están retenidos o apartados.
failing-empty = Ningún webhook está fallando
failing-empty-help = Aparecen aquí con su primer intento fallido y salen con su siguiente éxito.
failing-in-a-row = Fallidas seguidas
failing-set-aside = No se puede leer su configuración guardada, o su secreto no sirve para firmar.
failing-last = Último error
failing-first = Primer fallo
operator-webhook = El webhook del operador
notices-title = Avisos pendientes
notices-lead = Correos sobre webhooks que fallan o están desactivados y que aún no han salido. Solo se retira el que deja de ser cierto.
notices-empty = No hay avisos pendientes
notices-empty-help = Los que no se puedan enviar esperarán aquí, con el motivo.
no-mailer = Este nodo no tiene servidor de correo, así que los avisos esperan. Arráncalo con --smtp-url y --mail-from.
notice-obstacle = Por qué espera
notice-no-server = Sin servidor de correo
notice-queued = En cola
notice-paused = Los envíos están en pausa
notice-recipient = El servidor de correo rechazó la dirección.
notice-sender = El servidor de correo rechazó el remitente.
notice-message = El servidor de correo rechazó el mensaje.
notice-login = No se pudo iniciar sesión en el servidor de correo.
notice-encryption = No se pudo cifrar la conexión con el servidor de correo.
notice-unreachable = No se puede conectar con el servidor de correo, o no responde.
notice-other = No se pudo enviar. El registro del servidor dice por qué.
audit-lead = Quién cambió o reenvió qué, empezando por lo más reciente.
audit-when = Cuándo
audit-what = Qué
audit-who = Quién
audit-empty = No hay entradas
audit-empty-help = Aquí se anota cada cambio y cada reenvío. El ID de un cliente debe estar completo.

## Branding

branding-lead = Cómo ven el portal tus clientes.
brand-name-hint = Aparece en el portal y en los correos.
color = Color
color-hint = Como #rrggbb, o en blanco para el predeterminado. El texto se ajusta para que se lea bien en modo claro y oscuro.
logo-file = Logotipo
logo-url = Logotipo como URL data:
logo-hint = PNG, JPEG, WebP o SVG, hasta 100 KiB. En blanco, se conserva el actual.
logo-remove = Quitar el logotipo
logo-too-large = El logotipo no puede superar los 100 KiB.
frame-origins = Orígenes que pueden incrustar el portal
frame-origins-hint = Uno por línea. La consola nunca se puede incrustar.

## Search

search-box = ID, referencia, etiqueta o cliente
open = Abrir
search-lead = En todos los clientes, en producción y en pruebas.
search-found = Resultado
search-by = Coincide en
search-empty = No se ha encontrado nada
search-empty-help = Un ID, una referencia, una etiqueta o una clave de idempotencia deben estar completos, con sus mayúsculas. Basta con parte del nombre de un cliente. Los eventos antiguos se eliminan.
search-more = Hay más resultados. El portal de cada cliente lista todos los suyos, en Eventos.
hit-tenant = Cliente
hit-webhook = Webhook
hit-event = Evento
hit-delivery = Entrega
hit-job = Reenvío o descarte
hit-key = Clave
by-id = ID
by-name = Nombre
by-subject = Referencia
by-tag = Etiqueta
by-idempotencyKey = Clave de idempotencia
