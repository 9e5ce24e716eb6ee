paused-for-tenant = Los envíos están en pausa. Los eventos se guardan y saldrán cuando se reanuden.
address-missing = No tenemos una dirección para avisarte si un webhook falla o se desactiva.
address-add = Añadir un correo

## Webhooks

webhook = Webhook
webhooks-lead = { $platform } envía cada evento a estos endpoints en cuanto ocurre.
webhooks-limit = { $count ->
    [one] Puedes tener un webhook en cada entorno.
   *[other] Puedes tener { $count } webhooks en cada entorno.
}
webhooks-empty = Aún no hay webhooks
webhooks-empty-help = Añade la URL de tu endpoint y envíale una prueba. En la Guía hay código para verificar cada petición.
webhook-add = Añadir un webhook
webhook-create = Crear webhook
webhook-edit = Editar webhook
webhook-deleted = Eliminado
endpoint = Endpoint
events = Eventos
events-all = Todos
events-more = y { $count } más
success-rate = Éxito, 24 h
latency = Tiempo de respuesta
no-attempts = Sin intentos
last-day = Últimas 24 horas
recent-deliveries = Entregas recientes
failures-count = { $count ->
    [one] 1 fallo
   *[other] { $count } fallos
}
failures-at-least = { $number } fallos o más
failing-since = Empezó a fallar { $when } y aún no se ha recuperado. { $count ->
    [0] Abre una entrega para ver por qué.
    [one] Una entrega ha fallado definitivamente. Ábrela para ver por qué.
   *[other] Han fallado definitivamente { $count } entregas seguidas. Abre una para ver por qué.
}
missed-help = Cuando el endpoint funcione, un clic le envía todo lo que ha fallado desde que empezó la caída.
missed-send = Enviar lo que no recibió
disabled-title = { $url } está desactivado
disabled-manual = Se desactivó manualmente.
disabled-endpoint_gone = El endpoint respondió que no existe.
disabled-consecutive_failures = Fallaron demasiadas entregas seguidas.
disabled-failing_too_long = Estuvo demasiado tiempo fallando, sin ningún éxito.
disabled-meanwhile = Durante 30 días, lo que no recibe se guarda en Fallos. Repara el endpoint, compruébalo con una prueba y reactívalo.
set-aside-title = { $url } está apartado, por causas ajenas a tu endpoint
set-aside-help = No se puede leer su configuración guardada, o su secreto no sirve para firmar. Sus eventos esperan y no gastan ningún intento. Para repararlo, edítalo, revisa todos los campos y guarda, o rota su secreto.
held-title = Las entregas a { $url } están retenidas
held-help = Esperan y no gastan ningún intento.
waits-for-fault = Un fallo nuestro impide enviarla. Queda a la espera y no gasta ningún intento.
enable-and-replay = Reactivar y reenviar

url = URL del endpoint
url-hint = Una dirección https:// pública que acepte peticiones POST.
description = Descripción (opcional)
events-hint = No marques ninguno para recibir todos los tipos, también los que se añadan más adelante.
event-families = Familias de eventos
event-families-hint = Una por línea, o separadas por comas. Un * equivale a cualquier texto.
event-patterns-hint = Uno por línea, o separados por comas. Un * equivale a cualquier texto. Déjalo en blanco para recibirlo todo. Un tipo que lleve una coma va en su propia línea, entre comillas dobles.
advanced = Cabeceras personalizadas y control de flujo
tags-only = Solo eventos con ciertas etiquetas
tags-hint = Si pones alguna, solo recibe los eventos que lleven una de ellas. Una por línea, o separadas por comas.
custom-headers = Cabeceras personalizadas
custom-headers-hint = Una por línea, como Nombre: valor. Los valores guardados se ocultan: deja los asteriscos para conservarlos, o sustitúyelos por el valor nuevo completo. Se borran al cambiar de host.
max-concurrency = Peticiones simultáneas
max-concurrency-hint = Cuántas puede haber abiertas a la vez. En blanco, lo decidimos nosotros.
rate-limit = Peticiones por segundo
rate-limit-hint = Las demás esperan su turno. En blanco, no hay límite.

secret = Secreto de firma
secret-help = Tu endpoint lo usa para comprobar que cada petición viene de { $platform }.
secret-title-created = Webhook creado
secret-title-rotated = Secreto rotado
secret-title-revoked = Secreto rotado y anteriores revocados
secret-rotated = Última rotación del secreto
public-key = Clave pública
public-key-help = Tu endpoint verifica cada petición con esta clave, que no es secreta.
rotate = Rotar el secreto
rotate-revoke = El secreto se ha filtrado: dejar de firmar con él de inmediato
rotate-revoke-hint = Tu endpoint rechazará entonces todas las peticiones, también los reintentos, hasta que tenga el nuevo.
rotate-warning = Los eventos nuevos se firman con el secreto nuevo de inmediato, así que tu endpoint los rechazará hasta que lo tenga. Prepárate para instalarlo.
rotate-may-disable = Si hay demasiados rechazos seguidos, el webhook se desactiva.
rotated-warning = Los eventos nuevos ya se firman con él. Instálalo ahora y reenvía después lo que haya en Fallos.
rotate-confirm = Rotar ahora
disable = Desactivar
disable-help = No se envía nada más. Las entregas pendientes y los eventos nuevos se guardan en Fallos, listos para reenviar.
disable-confirm = Desactivar webhook
enable = Activar sin reenviar
enable-help = Vuelven a enviarse los eventos nuevos. Lo que no recibió se queda en Fallos.
enable-confirm = Activar webhook
webhook-delete-help = Sus entregas pendientes se cancelan. No se puede deshacer.
webhook-delete-confirm = Eliminar webhook

## Tests

test = Probar
test-type = Evento que se envía
test-title = Resultado de la prueba
test-lead = Se firma y se envía como una entrega real, una sola vez. No afecta al estado del webhook.
test-passed = Aceptada
test-failed = Fallida
test-again = Probar de nuevo
back-to-webhook = Volver al webhook
request = Petición
response = Respuesta
empty-body = La respuesta no tiene cuerpo.
no-answer = No llegó ninguna respuesta.
test-values-hidden = Los valores de las cabeceras personalizadas se enviaron, pero aquí se ocultan.
test-headers-cut = Las cabeceras de la respuesta eran demasiado largas o no terminaron. Solo se muestra el principio.
test-body-cut = El cuerpo era demasiado largo o no terminó. Solo se muestran sus primeros { $bytes } bytes.
test-body-altered = El cuerpo no es todo texto UTF-8. Lo que no lo es se muestra como �.

## Deliveries

deliveries-lead = Cada evento de camino a cada webhook, empezando por el más reciente.
deliveries-search = ID de entrega, ID de evento o referencia
deliveries-empty = Aún no hay entregas
deliveries-empty-help = Aparecerán aquí cuando ocurra un evento al que esté suscrito un webhook. Los envíos de prueba no se listan.
deliveries-no-match = Ninguna entrega coincide
deliveries-no-match-help = El ID o la referencia deben estar completos. Las entregas de producción y de pruebas van por separado, y las antiguas se eliminan.
status = Estado
status-pending = Pendiente
status-in-flight = En curso
status-delivered = Entregada
status-dead = Fallida
status-cancelled = Cancelada
event = Evento
event-type = Tipo de evento
event-id = ID del evento
delivery-id = ID de la entrega
subject = Referencia
ended = Fin
last-answer = Última respuesta
not-attempted = Sin enviar
next-attempt = Próximo intento
in-flight-help = Hay un intento en curso. Recarga la página para ver el resultado.
held-by-pause = Espera a que se reanuden los envíos.
body-erased = El evento se ha borrado, y con él su cuerpo.
retry-now = Reintentar ahora
replay = Reenviar
dead-because-retries_exhausted = Fallaron todos los intentos. Solo volverá a enviarse si la reenvías.
dead-because-rejected = El endpoint dio una respuesta que no se reintenta. Solo volverá a enviarse si la reenvías.
dead-because-webhook_disabled = El webhook estaba desactivado. Solo volverá a enviarse si la reenvías.
attempts-empty = Sin intentos
attempts-empty-help = No se ha enviado nada al endpoint para esta entrega.
headers-rebuilt = Las cabeceras no se guardan. Estas se han reconstruido para el último intento con la configuración actual, ocultando la firma y los valores personalizados.
exact-body = El cuerpo exacto, sin los espacios añadidos aquí
link-expired = Enlace caducado
link-expired-title = El enlace de { $fields } ha caducado
link-expired-help = Un reenvío lleva el mismo cuerpo, con el mismo enlace caducado. Pide el documento a { $platform } por su ID.
dismiss = Descartar
dismiss-help = Sale de Fallos y ya no se podrá reenviar.
dismiss-confirm = Descartar entrega

## Failures

failures-lead = Entregas que ya no se reintentan solas. Se quedan aquí hasta que las reenvíes o las descartes.
failures-of-all = Ver todos los webhooks
failures-empty = No hay fallos
failures-empty-help = Cuando una entrega no se puede completar, espera aquí a que la reenvíes.
failures-page-empty = No queda nada en esta página
failures-page-empty-help = Puede haber fallos más recientes.
reason = Motivo
reason-retries_exhausted = Intentos agotados
reason-rejected = Rechazada
reason-webhook_disabled = Webhook desactivado
select = Seleccionar
select-all = Seleccionar toda la página
replay-selected = Reenviar la selección
replay-range = Reenviar un periodo, o descartarlo
replay-range-help = Reenvía todos los fallos creados en ese periodo, de todas las páginas. Deja las dos fechas en blanco para reenviarlos todos.
replay-range-confirm = Reenviar el periodo
all-webhooks = Todos los webhooks

## Settings

settings-lead = Se aplican tanto a producción como a pruebas.
notify-email-hint = Te escribimos aquí cuando un webhook no deja de fallar o se desactiva. Lo mejor es un buzón compartido.

## Replays

replay-open = Volver a enviar…
replay-title = Volver a enviar
replay-what = Qué enviar
replay-tick-one = Marca al menos una opción.
kind-dead = Fallos
kind-hint-dead = Entregas que se dieron por perdidas.
kind-pending = Reintentos en espera
kind-hint-pending = Cada uno tiene un intento adicional ahora y conserva su calendario.
kind-delivered = Eventos entregados
kind-hint-delivered = Tu endpoint los recibe por segunda vez, con los mismos ID.
kind-missing = Eventos que nunca recibió
kind-hint-missing = De antes de que este webhook se creara o se suscribiera a ellos.
replay-types = Tipos de evento (opcional)
replay-types-hint = Uno por línea, o separados por comas. Un * vale por cualquier texto. Deja las fechas y los tipos en blanco para incluirlo todo.
replay-count = Contar
replay-counted = { $count ->
    [0] No hay nada que enviar
    [one] Se enviaría 1 entrega
   *[other] Se enviarían { $number } entregas
}
replay-elsewhere = { $count ->
    [one] Otro de tus webhooks ya recibió 1 de estos eventos.
   *[other] Otro de tus webhooks ya recibió { $number } de estos eventos.
} Conservan su ID de evento, pero tienen otro ID de entrega: un endpoint que se guíe por este último los tomará por nuevos.
replay-confirm = Enviarlas
replay-recent = Reenvíos recientes
job-of-replay = Reenvío
job-of-dismiss = Descarte
job-running = En curso
job-done = Terminado
job-stopped = Detenido
job-progress = { $done } de { $all }
job-help-running = Los eventos nuevos van primero. Puedes cerrar esta página.
job-help-done = Se han enviado todas. Las que hayan vuelto a fallar siguen su calendario de reintentos.
job-help-stopped = No se envía nada más. Las demás quedan como estaban, y otro reenvío puede enviarlas.
job-refresh = Actualizar
job-stop = Detener
job-deliveries = Ver las entregas
attempts-left = { $count ->
    [one] Queda 1 intento programado.
   *[other] Quedan { $count } intentos programados.
} Reintentar a mano no gasta ninguno.
dismiss-range = O bien descartarlos
dismiss-range-help = Todos los fallos de ese webhook y ese periodo salen de esta lista y ya no se podrán reenviar.
dismiss-range-confirm = Descartar el periodo

## Events

events-lead = Lo que ha ocurrido, empezando por lo más reciente, y adónde se envió.
events-search = ID de evento o referencia
events-empty = Aún no hay eventos
events-empty-help = Aparecerán aquí cuando ocurran, los reciba o no un webhook.
events-no-match = Ningún evento coincide
events-no-match-help = El ID, la referencia o la etiqueta deben estar completos. Los eventos de producción y de pruebas van por separado, y los antiguos se eliminan.
event-data = Datos
occurred = Ocurrió
erased = Borrado
tag = Etiqueta
tags = Etiquetas
matched-none = No coincidió con ningún webhook cuando ocurrió.
deliveries-expired = { $count ->
    [one] Se ha eliminado 1 entrega antigua.
   *[other] Se han eliminado { $count } entregas antiguas.
}
timeline = Historial
timeline-lead = Todos los eventos de esta referencia, empezando por el más reciente, con cada intento de entrega.
timeline-download = Descargar en CSV
webhook-now = Webhook, con su URL actual
trigger-scheduled = Programado
trigger-manual = Manual
route-fetched = recogido por el receptor
route-unknown = No se sabe adónde fue este intento, ni si fue manual.
